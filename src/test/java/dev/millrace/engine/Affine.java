package dev.millrace.engine;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.StringJoiner;

/** A family of models, and their weights as files. */
public final class Affine {
  private Affine() {}

  /** {@code w * x + b + offset} over so many floats, named as JAX names a pytree's leaves. */
  public static String program(int size, int offset) {
    return """
    HloModule affine
    ENTRY main {
      params__b__.1 = f32[%1$d] parameter(0)
      params__w__.1 = f32[%1$d] parameter(1)
      x.1 = f32[] parameter(2)
      offset = f32[] constant(%2$d)
      offsets = f32[%1$d] broadcast(offset), dimensions={}
      xs = f32[%1$d] broadcast(x.1), dimensions={}
      product = f32[%1$d] multiply(params__w__.1, xs)
      sum = f32[%1$d] add(product, params__b__.1)
      ROOT y = f32[%1$d] add(sum, offsets)
    }
    """
        .formatted(size, offset);
  }

  /** A safetensors file in which each array is filled with one value. */
  public static byte[] weights(int size, float value, String... keys) {
    StringJoiner header = new StringJoiner(",", "{", "}");
    int bytes = size * Float.BYTES;
    for (int i = 0; i < keys.length; i++) {
      header.add(
          "\"%s\":{\"dtype\":\"F32\",\"shape\":[%d],\"data_offsets\":[%d,%d]}"
              .formatted(keys[i], size, i * bytes, (i + 1) * bytes));
    }
    byte[] json = header.toString().getBytes(UTF_8);
    ByteBuffer file = ByteBuffer.allocate(Long.BYTES + json.length + keys.length * bytes);
    file.order(ByteOrder.LITTLE_ENDIAN).putLong(json.length).put(json);
    while (file.hasRemaining()) {
      file.putFloat(value);
    }
    return file.array();
  }
}
