package dev.millrace.compiler.dynamic;

import dev.millrace.compiler.dynamic.Padded.Sizes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TokenShape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.PrimitiveIterator;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * How a value crosses from one computation to another: as a tuple of its data, the fault so far,
 * and the size of each marked dimension.
 *
 * <pre>
 * (f32[&lt;=4,2], s32[&lt;=3])      =>      ((f32[4,2], s32[3]), three of s64[], s64[], s64[])
 * </pre>
 */
final class Packing {
  private Packing() {}

  static Shape shape(Shape marked) {
    List<Shape> parts = new ArrayList<>(List.of(Marks.without(marked)));
    parts.addAll(Collections.nCopies(DynamicSite.FAULT_PARTS, DynamicSite.SIZE));
    marked
        .leaves()
        .forEach(leaf -> leaf.dynamicDimensions().forEach(_ -> parts.add(DynamicSite.SIZE)));
    return new TupleShape(parts);
  }

  static Instruction pack(DynamicSite site, Padded value, Shape marked) {
    List<Instruction> parts = new ArrayList<>(List.of(value.data()));
    parts.addAll(site.fault());
    addSizes(site, value.sizes(), marked, parts);
    return site.builder().tuple(parts);
  }

  static Padded unpack(DynamicSite site, Instruction packed, Shape marked) {
    Builder b = site.builder();
    PrimitiveIterator.OfInt indices = IntStream.iterate(1, i -> i + 1).iterator();
    site.addFault(
        Stream.generate(() -> b.element(packed, indices.nextInt()))
            .limit(DynamicSite.FAULT_PARTS)
            .toList());
    return new Padded(b.element(packed, 0), takeSizes(site, packed, indices, marked));
  }

  private static void addSizes(
      DynamicSite site, Sizes sizes, Shape marked, List<Instruction> parts) {
    if (marked instanceof TupleShape(List<Shape> elements)) {
      for (int i = 0; i < elements.size(); i++) {
        addSizes(site, sizes.element(i), elements.get(i), parts);
      }
    } else if (marked instanceof ArrayShape array) {
      for (int d : Marks.dimensions(array)) {
        Instruction size = sizes.dimensions().get(d);
        parts.add(size != null ? size : site.number(array.dimension(d)));
      }
    }
  }

  private static Sizes takeSizes(
      DynamicSite site, Instruction packed, PrimitiveIterator.OfInt indices, Shape marked) {
    return switch (marked) {
      case ArrayShape array -> {
        Map<Integer, Instruction> sizes = new HashMap<>();
        Marks.dimensions(array)
            .forEach(d -> sizes.put(d, site.builder().element(packed, indices.nextInt())));
        yield new Sizes(sizes, List.of());
      }
      case TupleShape tuple ->
          Sizes.ofTuple(
              tuple.elements().stream().map(e -> takeSizes(site, packed, indices, e)).toList());
      case TokenShape _ -> Sizes.STATIC;
    };
  }
}
