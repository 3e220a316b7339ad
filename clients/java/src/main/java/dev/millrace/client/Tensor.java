package dev.millrace.client;

import static java.util.stream.Collectors.joining;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * An immutable, row-major array of less than 2 GiB. Types are never converted. With no dimensions
 * it is a scalar.
 */
public final class Tensor implements HostValue {
  private static final int MAX_BYTES = Integer.MAX_VALUE - 8;

  private final TensorType type;
  private final long[] dimensions;
  private final byte[] bytes;

  /** Keeps both arrays. */
  Tensor(TensorType type, long[] dimensions, byte[] bytes) {
    this.type = type;
    this.dimensions = dimensions;
    this.bytes = bytes;
  }

  public static Tensor of(float[] values, long... dimensions) {
    Tensor tensor = allocate(TensorType.F32, values.length, dimensions);
    tensor.view().asFloatBuffer().put(values);
    return tensor;
  }

  public static Tensor of(double[] values, long... dimensions) {
    Tensor tensor = allocate(TensorType.F64, values.length, dimensions);
    tensor.view().asDoubleBuffer().put(values);
    return tensor;
  }

  public static Tensor of(int[] values, long... dimensions) {
    Tensor tensor = allocate(TensorType.S32, values.length, dimensions);
    tensor.view().asIntBuffer().put(values);
    return tensor;
  }

  public static Tensor of(long[] values, long... dimensions) {
    Tensor tensor = allocate(TensorType.S64, values.length, dimensions);
    tensor.view().asLongBuffer().put(values);
    return tensor;
  }

  public static Tensor of(boolean[] values, long... dimensions) {
    Tensor tensor = allocate(TensorType.PRED, values.length, dimensions);
    for (int i = 0; i < values.length; i++) {
      tensor.bytes[i] = (byte) (values[i] ? 1 : 0);
    }
    return tensor;
  }

  /** Any type, from the little-endian bytes that remain in {@code data}. */
  public static Tensor of(TensorType type, ByteBuffer data, long... dimensions) {
    if (data.remaining() % type.bytes() != 0) {
      throw new IllegalArgumentException(
          data.remaining() + " bytes are no whole number of " + type);
    }
    Tensor tensor = allocate(type, data.remaining() / type.bytes(), dimensions);
    data.duplicate().get(tensor.bytes);
    return tensor;
  }

  public TensorType type() {
    return type;
  }

  public long[] dimensions() {
    return dimensions.clone();
  }

  @Override
  public String shape() {
    return shape(type, dimensions);
  }

  @Override
  public List<Tensor> tensors() {
    return List.of(this);
  }

  /** The elements of any type: little-endian and read-only. */
  public ByteBuffer data() {
    return view().asReadOnlyBuffer().order(ByteOrder.LITTLE_ENDIAN);
  }

  public float[] toFloats() {
    float[] values = new float[countOf(TensorType.F32)];
    view().asFloatBuffer().get(values);
    return values;
  }

  public double[] toDoubles() {
    double[] values = new double[countOf(TensorType.F64)];
    view().asDoubleBuffer().get(values);
    return values;
  }

  public int[] toInts() {
    int[] values = new int[countOf(TensorType.S32)];
    view().asIntBuffer().get(values);
    return values;
  }

  public long[] toLongs() {
    long[] values = new long[countOf(TensorType.S64)];
    view().asLongBuffer().get(values);
    return values;
  }

  public boolean[] toBooleans() {
    boolean[] values = new boolean[countOf(TensorType.PRED)];
    for (int i = 0; i < values.length; i++) {
      values[i] = bytes[i] != 0;
    }
    return values;
  }

  /** Bit for bit. */
  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Tensor that
        && type == that.type
        && Arrays.equals(dimensions, that.dimensions)
        && Arrays.equals(bytes, that.bytes);
  }

  @Override
  public int hashCode() {
    return Objects.hash(type, Arrays.hashCode(dimensions), Arrays.hashCode(bytes));
  }

  @Override
  public String toString() {
    return shape();
  }

  byte[] bytes() {
    return bytes;
  }

  static int byteSize(TensorType type, long[] dimensions) {
    double size = type.bytes();
    for (long dimension : dimensions) {
      if (dimension < 0) {
        throw new IllegalArgumentException(shape(type, dimensions) + " has a negative size");
      }
      size *= dimension;
    }
    if (size > MAX_BYTES) {
      throw new IllegalArgumentException(shape(type, dimensions) + " does not fit a Java array");
    }
    return (int) size;
  }

  private static Tensor allocate(TensorType type, int count, long[] dimensions) {
    int size = byteSize(type, dimensions);
    if (size / type.bytes() != count) {
      throw new IllegalArgumentException(
          "%d values do not make a %s: give the dimensions after them"
              .formatted(count, shape(type, dimensions)));
    }
    return new Tensor(type, dimensions.clone(), new byte[size]);
  }

  private static String shape(TensorType type, long[] dimensions) {
    return Arrays.stream(dimensions)
        .mapToObj(Long::toString)
        .collect(joining(",", type + "[", "]"));
  }

  private int countOf(TensorType expected) {
    if (type != expected) {
      throw new IllegalStateException(shape() + " holds no " + expected + ": read its data()");
    }
    return bytes.length / type.bytes();
  }

  private ByteBuffer view() {
    return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }
}
