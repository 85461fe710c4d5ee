//! What runs in Durable Objects: the idempotency ledger and the fleet coordinator.
