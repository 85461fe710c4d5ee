// The Lua that the ledger runs on Redis. A script is atomic, and its keys are all in one slot of a cluster.
//
// A record is a hash: `value`, `listed`, and for the i-th of its `count` chunks, its number `n<i>` and bytes `b<i>`.
// KEYS are the record and its shard's sorted set of listed records. A result starts with the time.

const NOW = `local time = redis.call('TIME')
local now = time[1] .. string.format('%03d', time[2] / 1000)`;

const IF_AS_EXPECTED = `${NOW}
local kept = redis.call('HMGET', KEYS[1], 'value', 'listed', 'count')
if (kept[1] or '') ~= ARGV[1] then return {now, 0} end`;

/** ARGV: after, limit. Gives the value and the chunks. */
export const READ: string = `${NOW}
local kept = redis.call('HMGET', KEYS[1], 'value', 'count')
local result, count = {now, kept[1] or ''}, tonumber(kept[2] or 0)
if ARGV[2] == '0' then return result end
local first, past = 1, count + 1
while first < past do
  local middle = math.floor((first + past) / 2)
  if tonumber(redis.call('HGET', KEYS[1], 'n' .. middle)) > tonumber(ARGV[1]) then past = middle else first = middle + 1 end
end
for place = first, math.min(count, first + ARGV[2] - 1) do
  result[#result + 1] = redis.call('HGET', KEYS[1], 'b' .. place)
end
return result`;

/**
 * ARGV: expected, value, expiry, listed, clear, a chunk's number and its bytes. A Redis that is full refuses a script's
 * first write or none, so that one is a write that needs memory.
 */
export const WRITE: string = `${IF_AS_EXPECTED}
local count = tonumber(kept[3] or 0)
if ARGV[5] == '1' and count > 0 then
  redis.call('HSET', KEYS[1], 'count', 0)
  redis.call('DEL', KEYS[1])
  count = 0
end
if ARGV[6] == '' then
  redis.call('HSET', KEYS[1], 'value', ARGV[2], 'listed', ARGV[4])
else
  count = count + 1
  redis.call('HSET', KEYS[1], 'value', ARGV[2], 'listed', ARGV[4], 'count', count, 'n' .. count, ARGV[6], 'b' .. count, ARGV[7])
end
redis.call('PEXPIREAT', KEYS[1], ARGV[3])
local listed = kept[2] or ''
if listed ~= ARGV[4] then
  if listed ~= '' then redis.call('ZREM', KEYS[2], listed) end
  if ARGV[4] ~= '' then redis.call('ZADD', KEYS[2], 0, ARGV[4]) end
end
return {now, 1}`;

/** ARGV: expected. */
export const REMOVE: string = `${IF_AS_EXPECTED}
redis.call('DEL', KEYS[1])
redis.call('ZREM', KEYS[2], kept[2] or '')
return {now, 1}`;

/** The only key is the sorted set. ARGV: after, limit. */
export const RANGE: string = `${NOW}
return {now, unpack(redis.call('ZRANGEBYLEX', KEYS[1], '(' .. ARGV[1], '+', 'LIMIT', 0, ARGV[2]))}`;

/** ARGV: listed. Gives the value, or takes a record that has expired off the list. */
export const READ_LISTED: string = `${NOW}
local kept = redis.call('HMGET', KEYS[1], 'value', 'listed')
if kept[2] == ARGV[1] then return {now, kept[1]} end
redis.call('ZREM', KEYS[2], ARGV[1])
return {now, ''}`;

/** Its key only picks the node. Gives nothing to a user who may not run INFO. */
export const INFO = `local info = redis.pcall('INFO')
return {type(info) == 'string' and info or ''}`;

/**
 * Gives the time since which this node has lost no key. The only key is a mark, which says how the node stood when it
 * was last asked. ARGV: its `appendfsync`, or '' for as before. Where the mark cannot be written the result still holds.
 */
export const WHOLE_SINCE: string = `${NOW}
local info = redis.pcall('INFO', 'all')
local function fact(name)
  return type(info) == 'string' and string.match(info, '\\n' .. name .. ':([^,\\r]*)') or nil
end
-- Without INFO, the address of a table tells one process from the next.
local run = fact('run_id') or tostring(redis)
local losses = fact('evicted_keys') or ''
local mark = redis.call('HMGET', KEYS[1], 'run', 'losses', 'since', 'synced')
local isOriginal = fact('second_repl_offset') == '-1' and losses == '0'
local hasLog = fact('aof_enabled') == '1' and fact('cluster_enabled') == '0'
local since = now
if mark[1] == run then
  if mark[2] == losses then since = mark[3] end
elseif isOriginal and hasLog and mark[4] == 'always' then
  since = mark[3]
elseif isOriginal and not (fact('cmdstat_flushall') or fact('cmdstat_flushdb')) then
  -- Uptime is in whole seconds.
  since = math.max(math.min(now, (time[1] - fact('uptime_in_seconds') + 1) * 1000), mark[3] or 0)
end
local synced = not hasLog and '' or ARGV[1] ~= '' and ARGV[1] or mark[1] == run and mark[4] or ''
if mark[1] ~= run or mark[2] ~= losses or mark[4] ~= synced then
  redis.pcall('HSET', KEYS[1], 'run', run, 'losses', losses, 'since', string.format('%d', since), 'synced', synced)
end
return {now, string.format('%d', since)}`;
