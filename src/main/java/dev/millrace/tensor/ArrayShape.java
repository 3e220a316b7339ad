package dev.millrace.tensor;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * The shape of a dense array.
 *
 * @param dynamicDimensions the dimensions whose size is only a bound, written {@code <=N}
 * @param symbolicSizes by dimension, which is {@link #SYMBOLIC} there. Only a {@link Signature} has
 *     such shapes: no value and no instruction does.
 */
public record ArrayShape(
    ElementType type,
    List<Long> dimensions,
    Layout layout,
    Set<Integer> dynamicDimensions,
    Map<Integer, SymbolicSize> symbolicSizes)
    implements Shape {
  public static final long SYMBOLIC = -1;

  /** Far above any memory, and low enough that sums of sizes and offsets cannot overflow. */
  public static final long MAX_BYTES = 1L << 50;

  public ArrayShape {
    dimensions = List.copyOf(dimensions);
    dynamicDimensions = Set.copyOf(dynamicDimensions);
    symbolicSizes = Map.copyOf(symbolicSizes);
    double bytes = type.bytes();
    for (int d = 0; d < dimensions.size(); d++) {
      long size = dimensions.get(d);
      if (size < 0 && !symbolicSizes.containsKey(d)) {
        throw new MillraceException(
            Fault.INVALID_ARGUMENT, type + "" + dimensions + " has a negative dimension");
      }
      bytes *= (double) Math.max(size, 1);
    }
    if (bytes > MAX_BYTES) {
      throw new MillraceException(
          Fault.TOO_LARGE,
          type + "" + dimensions + " is too large for any device: past 2^50 bytes");
    }
    if (layout.minorToMajor().size() != dimensions.size()) {
      throw new MillraceException(
          Fault.INVALID_ARGUMENT, "layout " + layout + " does not fit rank " + dimensions.size());
    }
  }

  public ArrayShape(
      ElementType type, List<Long> dimensions, Layout layout, Set<Integer> dynamicDimensions) {
    this(type, dimensions, layout, dynamicDimensions, Map.of());
  }

  /** A static, row-major shape. */
  public static ArrayShape of(ElementType type, List<Long> dimensions) {
    return new ArrayShape(type, dimensions, Layout.rowMajor(dimensions.size()), Set.of());
  }

  public static ArrayShape of(ElementType type, long... dimensions) {
    return of(type, Arrays.stream(dimensions).boxed().toList());
  }

  public int rank() {
    return dimensions.size();
  }

  public long dimension(int index) {
    return dimensions.get(index);
  }

  @Override
  public boolean isSymbolic() {
    return !symbolicSizes.isEmpty();
  }

  /** Whether a value has a say in the size of a dimension. */
  public boolean isOpen(int index) {
    return symbolicSizes.containsKey(index) || dynamicDimensions.contains(index);
  }

  public long elementCount() {
    if (isSymbolic()) {
      throw new MillraceException(
          Fault.INVALID_ARGUMENT,
          "the sizes of " + this + " are not known: state the value's shape");
    }
    long count = 1;
    for (long size : dimensions) {
      count *= size;
    }
    return count;
  }

  public long byteSize() {
    return elementCount() * type.bytes();
  }

  /** The row-major distance, in elements, between neighbours along each dimension. */
  public long[] strides() {
    long[] strides = new long[rank()];
    long stride = 1;
    for (int d = rank() - 1; d >= 0; d--) {
      strides[d] = stride;
      stride *= dimension(d);
    }
    return strides;
  }

  /** The dimensions in the order of the layout, slowest varying first. */
  public List<Long> storedDimensions() {
    return layout.majorToMinor().stream().map(dimensions::get).toList();
  }

  public ArrayShape withType(ElementType newType) {
    return new ArrayShape(newType, dimensions, layout, dynamicDimensions, symbolicSizes);
  }

  public ArrayShape withLayout(Layout newLayout) {
    return new ArrayShape(type, dimensions, newLayout, dynamicDimensions, symbolicSizes);
  }

  public ArrayShape withSymbolicSizes(Map<Integer, SymbolicSize> symbols) {
    List<Long> sizes = new ArrayList<>(dimensions);
    symbols.keySet().forEach(d -> sizes.set(d, SYMBOLIC));
    return new ArrayShape(type, sizes, layout, dynamicDimensions, symbols);
  }

  @Override
  public ArrayShape withoutLayout() {
    Layout rowMajor = Layout.rowMajor(rank());
    return layout.equals(rowMajor) ? this : withLayout(rowMajor);
  }

  @Override
  public String toString() {
    return IntStream.range(0, rank())
        .mapToObj(this::spell)
        .collect(Collectors.joining(",", type + "[", "]"));
  }

  private String spell(int d) {
    return symbolicSizes.containsKey(d)
        ? String.valueOf(symbolicSizes.get(d))
        : (dynamicDimensions.contains(d) ? "<=" : "") + dimension(d);
  }
}
