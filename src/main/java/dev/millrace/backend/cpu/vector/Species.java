package dev.millrace.backend.cpu.vector;

import java.nio.ByteOrder;
import jdk.incubator.vector.VectorShape;
import jdk.incubator.vector.VectorSpecies;

/** The one width of vector that all kernels use. */
public final class Species {
  /** No wider than this, a load that starts inside a buffer ends within its slack. */
  private static final int MAX_BITS = 512;

  private static final int MIN_BITS = 128;

  private static final VectorShape SHAPE =
      VectorShape.forBitSize(
          Math.clamp(
              Integer.highestOneBit(VectorShape.preferredShape().vectorBitSize()),
              MIN_BITS,
              MAX_BITS));

  public static final int BYTES = SHAPE.vectorBitSize() / Byte.SIZE;
  public static final VectorSpecies<Float> FLOATS = VectorSpecies.of(float.class, SHAPE);
  public static final VectorSpecies<Integer> INTS = VectorSpecies.of(int.class, SHAPE);
  public static final ByteOrder ORDER = ByteOrder.nativeOrder();

  /**
   * Every address and stride lies within these. A mask with them changes nothing, but tells the JIT
   * so, which then drops the bounds checks of all accesses at sums of a few such values.
   */
  public static final long ADDRESS_BITS = (1L << 58) - 1;

  private Species() {}

  /** Of floats or of doubles, for a kernel that serves both. */
  @SuppressWarnings("unchecked") // No lane is ever read as a Number.
  public static VectorSpecies<Number> reals(int elementBytes) {
    VectorSpecies<?> species =
        elementBytes == Float.BYTES ? FLOATS : VectorSpecies.of(double.class, SHAPE);
    return (VectorSpecies<Number>) species;
  }

  /** The smallest that has as many lanes as {@link #FLOATS}. */
  public static <E> VectorSpecies<E> narrow(Class<E> type, int bits) {
    return VectorSpecies.of(
        type, VectorShape.forBitSize(Math.max(Long.SIZE, FLOATS.length() * bits)));
  }

  static boolean areInHardware() {
    String most = VectorApi.flag("MaxVectorSize");
    return !most.isEmpty() && Integer.parseInt(most) >= BYTES;
  }
}
