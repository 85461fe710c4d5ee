//! The hash behind values that are stored or that releases exchange: the endpoint for a job id, a pooled key's id,
//! and the fleet's lanes and origins. It must never change, which no general-purpose hasher promises.

/// Folds `text` into `seed`. It tells strings apart; it does not hide them or resist forgery.
pub fn stable_hash(seed: u64, text: &str) -> u64 {
    let mix = |state: u64, byte: u8| {
        let product = (state ^ u64::from(byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        product ^ (product >> 29)
    };
    // The format reads 16,384 UTF-16 units at most, and each one beyond ASCII as DEL.
    let bytes = text.encode_utf16().take(16_384).map(|unit| unit.min(0x7f) as u8);
    bytes.chain([0xff, 0xfe]).fold(seed, mix)
}
