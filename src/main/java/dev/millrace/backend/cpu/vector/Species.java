package dev.millrace.backend.cpu.vector;

import dev.millrace.compiler.kernel.ValueType;
import dev.millrace.device.host.RawMemory;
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

  /** As {@link RawMemory#ADDRESS_BITS}, for an offset into a tile. */
  static final int OFFSET_BITS = 0xFFFF;

  private Species() {}

  /** For a kernel that serves several types. Booleans are integers. */
  @SuppressWarnings("unchecked") // No lane is ever read as a Number.
  public static VectorSpecies<Number> of(ValueType type) {
    Class<?> lane =
        switch (type) {
          case BOOL, I32 -> int.class;
          case I64 -> long.class;
          case F32 -> float.class;
          case F64 -> double.class;
        };
    return (VectorSpecies<Number>) VectorSpecies.of(lane, SHAPE);
  }

  public static VectorSpecies<Number> reals(int elementBytes) {
    return of(elementBytes == Float.BYTES ? ValueType.F32 : ValueType.F64);
  }

  /** With as many lanes as the wider of two types has. */
  static VectorSpecies<Number> beside(ValueType type, ValueType other) {
    return other.isWide() && !type.isWide() ? half(of(type).elementType()) : of(type);
  }

  /** On x86, C2 has no masks or shuffles of two lanes. */
  static boolean hasMasks(ValueType type) {
    return of(type).length() > 2;
  }

  static <E> VectorSpecies<E> half(Class<E> type) {
    return VectorSpecies.of(type, VectorShape.forBitSize(SHAPE.vectorBitSize() / 2));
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
