// A one-layer Llama in GGUF that answers "a" for ever: no download, and no end but a limit or a kill.

const [WIDTH, ALIGNMENT] = [32, 32];
const TYPES = { u32: 4, i32: 5, f32: 6, string: 8, array: 9 };
const TOKEN = { normal: 1, unknown: 2, control: 3, byte: 6 };

const bytesOf = (Kind, values) => Buffer.from(Kind.from(values).buffer);
const encode = {
  u32: (value) => bytesOf(Uint32Array, [value]),
  i32: (value) => bytesOf(Int32Array, [value]),
  f32: (value) => bytesOf(Float32Array, [value]),
  u64: (value) => bytesOf(BigUint64Array, [BigInt(value)]),
  string: (text) => Buffer.concat([encode.u64(Buffer.byteLength(text)), Buffer.from(text)]),
  array: ([type, items]) =>
    Buffer.concat([encode.u32(TYPES[type]), encode.u64(items.length), ...items.map(encode[type])]),
};

export function tinyModel() {
  const hex = (byte) => byte.toString(16).padStart(2, "0").toUpperCase();
  const tokens = [
    ["<unk>", TOKEN.unknown],
    ["<s>", TOKEN.control],
    ["</s>", TOKEN.control],
    ...Array.from({ length: 256 }, (_, byte) => [`<0x${hex(byte)}>`, TOKEN.byte]),
    ["▁a", TOKEN.normal],
  ];
  const metadata = [
    ["general.architecture", "string", "llama"],
    ["llama.context_length", "u32", 32_768],
    ["llama.embedding_length", "u32", WIDTH],
    ["llama.feed_forward_length", "u32", WIDTH],
    ["llama.block_count", "u32", 1],
    ["llama.attention.head_count", "u32", 1],
    ["llama.attention.layer_norm_rms_epsilon", "f32", 1e-5],
    ["tokenizer.ggml.model", "string", "llama"],
    ["tokenizer.ggml.tokens", "array", ["string", tokens.map(([text]) => text)]],
    ["tokenizer.ggml.token_type", "array", ["i32", tokens.map(([, type]) => type)]],
  ];
  // Every token has the same embedding, the layer adds nothing, and only the last token's logit is above zero.
  const tensors = [
    ["token_embd", [WIDTH, tokens.length], () => 1],
    ["output", [WIDTH, tokens.length], (index) => Number(index >= WIDTH * (tokens.length - 1))],
    ...["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"].map((name) => [name, [WIDTH], () => 1]),
    ...["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"].map((name) => [
      `blk.0.${name}`,
      [WIDTH, WIDTH],
      () => 0,
    ]),
  ];

  const head = [Buffer.from("GGUF"), encode.u32(3), encode.u64(tensors.length), encode.u64(metadata.length)];
  for (const [key, type, value] of metadata)
    head.push(encode.string(key), encode.u32(TYPES[type]), encode[type](value));
  let weights = Buffer.alloc(0);
  for (const [name, shape, weight] of tensors) {
    head.push(encode.string(`${name}.weight`), encode.u32(shape.length), ...shape.map(encode.u64));
    // Its type, which is F32, and its offset.
    head.push(encode.u32(0), encode.u64(weights.length));
    const values = Array.from({ length: shape.reduce((product, size) => product * size) }, (_, index) => weight(index));
    weights = Buffer.concat([weights, bytesOf(Float32Array, values)]);
  }
  const header = Buffer.concat(head);
  return Buffer.concat([header, Buffer.alloc(-header.length & (ALIGNMENT - 1)), weights]);
}
