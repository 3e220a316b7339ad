package dev.millrace.tensor;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * An array in host memory, row-major. Whoever allocates one fills it; once shared, it is not
 * written again. Equality compares bits.
 *
 * <p>Accessors take a flat position. A complex element is two positions: real, then imaginary.
 */
public final class ArrayLiteral implements Literal {
  private static final int HASHED_BYTES = 256;

  private final ArrayShape shape;
  private final ElementType component;
  private final MemorySegment data;

  /** Wraps {@code data} without copying it. */
  public ArrayLiteral(ArrayShape shape, MemorySegment data) {
    if (data.byteSize() != shape.byteSize()) {
      throw new MillraceException(
          Fault.INVALID_ARGUMENT,
          shape + " takes " + shape.byteSize() + " bytes, not " + data.byteSize());
    }
    this.shape = shape.withoutLayout();
    this.component = shape.type().componentType();
    this.data = data;
  }

  /** An array whose bits are all zero. */
  public static ArrayLiteral allocate(ArrayShape shape) {
    return new ArrayLiteral(shape, HostMemory.allocate(shape.byteSize()));
  }

  /** A float or complex array, each value rounded to the shape's type. */
  public static ArrayLiteral ofDoubles(ArrayShape shape, double... values) {
    ArrayLiteral literal = allocate(shape);
    literal.checkPositions(values.length);
    for (int i = 0; i < values.length; i++) {
      literal.setDouble(i, values[i]);
    }
    return literal;
  }

  /** The same from floats. */
  public static ArrayLiteral ofFloats(ArrayShape shape, float... values) {
    ArrayLiteral literal = allocate(shape);
    literal.checkPositions(values.length);
    if (literal.component == ElementType.F32) {
      literal.data.copyFrom(MemorySegment.ofArray(values));
    } else {
      for (int i = 0; i < values.length; i++) {
        literal.setDouble(i, values[i]);
      }
    }
    return literal;
  }

  /** An integer or predicate array, each value wrapped to the shape's type. */
  public static ArrayLiteral ofLongs(ArrayShape shape, long... values) {
    ArrayLiteral literal = allocate(shape);
    literal.checkPositions(values.length);
    for (int i = 0; i < values.length; i++) {
      literal.setLong(i, values[i]);
    }
    return literal;
  }

  @Override
  public ArrayShape shape() {
    return shape;
  }

  public ElementType type() {
    return shape.type();
  }

  public MemorySegment data() {
    return data;
  }

  /** The number of flat positions: the element count, doubled for complex types. */
  public long positions() {
    return data.byteSize() / component.bytes();
  }

  /** An integer's or predicate's value, or a float's bit pattern. A u64 keeps its bits. */
  public long getLong(long position) {
    return component.wrap(
        switch (component.bytes()) {
          case 1 -> data.get(JAVA_BYTE, position);
          case 2 -> data.getAtIndex(JAVA_SHORT_UNALIGNED, position);
          case 4 -> data.getAtIndex(JAVA_INT_UNALIGNED, position);
          default -> data.getAtIndex(JAVA_LONG_UNALIGNED, position);
        });
  }

  /** The inverse of {@link #getLong}. Signed types narrower than a byte fill it with their sign. */
  public void setLong(long position, long value) {
    switch (component.bytes()) {
      case 1 -> data.set(JAVA_BYTE, position, (byte) component.wrap(value));
      case 2 -> data.setAtIndex(JAVA_SHORT_UNALIGNED, position, (short) value);
      case 4 -> data.setAtIndex(JAVA_INT_UNALIGNED, position, (int) value);
      default -> data.setAtIndex(JAVA_LONG_UNALIGNED, position, value);
    }
  }

  /** The value at a position of any type; 64-bit integers are rounded. */
  public double getDouble(long position) {
    long bits = getLong(position);
    if (component.isFloat()) {
      return FloatFormat.decode(component, bits);
    }
    return component == ElementType.U64 && bits < 0
        ? (double) ((bits >>> 1) | (bits & 1)) * 2
        : (double) bits;
  }

  /** Rounds a value to this array's float type, ties to even, and stores it. */
  public void setDouble(long position, double value) {
    setLong(position, FloatFormat.encode(component, value));
  }

  /** A copy of every position's value. */
  public double[] toDoubles() {
    double[] values = new double[Math.toIntExact(positions())];
    for (int i = 0; i < values.length; i++) {
      values[i] = getDouble(i);
    }
    return values;
  }

  /** A copy of every position's value, rounded to a float. */
  public float[] toFloats() {
    float[] values = new float[Math.toIntExact(positions())];
    if (component == ElementType.F32) {
      MemorySegment.ofArray(values).copyFrom(data);
    } else {
      for (int i = 0; i < values.length; i++) {
        values[i] = (float) getDouble(i);
      }
    }
    return values;
  }

  /** A copy of every position as {@link #getLong} gives it. */
  public long[] toLongs() {
    long[] values = new long[Math.toIntExact(positions())];
    for (int i = 0; i < values.length; i++) {
      values[i] = getLong(i);
    }
    return values;
  }

  private void checkPositions(int count) {
    if (count != positions()) {
      throw new MillraceException(
          Fault.INVALID_ARGUMENT, shape + " takes " + positions() + " values, not " + count);
    }
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof ArrayLiteral that
        && shape.equals(that.shape)
        && (data.equals(that.data) || data.mismatch(that.data) < 0);
  }

  @Override
  public int hashCode() {
    int hash = shape.hashCode();
    for (long i = 0; i < Math.min(data.byteSize(), HASHED_BYTES); i++) {
      hash = 131 * hash + data.get(JAVA_BYTE, i);
    }
    return hash;
  }

  @Override
  public String toString() {
    StringBuilder text = new StringBuilder(shape + " {");
    long shown = Math.min(positions(), 16);
    for (long i = 0; i < shown; i++) {
      text.append(i == 0 ? "" : ", ")
          .append(component.isFloat() ? String.valueOf(getDouble(i)) : String.valueOf(getLong(i)));
    }
    return text.append(shown < positions() ? ", ...}" : "}").toString();
  }
}
