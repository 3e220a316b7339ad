package dev.millrace.compiler.dynamic;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.IndexingDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalInt;
import java.util.stream.IntStream;

/** A reshape keeps the row-major order of the actual elements, so padding may have to move. */
final class ReshapeRules {
  private ReshapeRules() {}

  /** Dynamic dimensions that pass through keep their sizes; one more can take what is left. */
  static Padded reshape(DynamicSite site, Padded operand) {
    Builder b = site.builder();
    ArrayShape to = site.source().arrayShape();
    Map<Integer, Instruction> sizes = new HashMap<>();
    List<Integer> open = new ArrayList<>();
    List<Integer> passed = new ArrayList<>();
    for (int d : Marks.dimensions(to)) {
      OptionalInt same = counterpart(operand.bounds(), to, d);
      same.ifPresentOrElse(passed::add, () -> open.add(d));
      sizes.put(d, same.isPresent() ? site.size(operand, same.getAsInt()) : site.number(1));
    }
    if (open.size() > 1) {
      throw site.unsupported(to);
    }
    for (int d : open) {
      Instruction others = b.apply(Opcode.MAXIMUM, count(site, to, sizes), 1);
      Instruction all = count(site, operand.bounds(), operand.dynamic());
      sizes.put(d, site.checkedSize(b.apply(Opcode.DIVIDE, all, others), d));
    }
    boolean paddingStays = open.isEmpty() && passed.containsAll(operand.dynamic().keySet());
    return resize(site, operand, sizes, paddingStays);
  }

  static Padded dynamicReshape(DynamicSite site, List<Padded> operands) {
    Map<Integer, Instruction> sizes = new HashMap<>();
    for (int d = 0; d < operands.size() - 1; d++) {
      Instruction size = operands.get(d + 1).data();
      if (!SizeRules.isBound(site, size, d)) {
        sizes.put(d, site.checkedSize(size, d));
      }
    }
    return resize(site, operands.getFirst(), sizes, false);
  }

  private static OptionalInt counterpart(ArrayShape from, ArrayShape to, int dimension) {
    return IntStream.range(0, from.rank())
        .filter(d -> from.dimension(d) == to.dimension(dimension))
        .filter(d -> from.strides()[d] == to.strides()[dimension])
        .findFirst();
  }

  private static Padded resize(
      DynamicSite site, Padded operand, Map<Integer, Instruction> sizes, boolean paddingStays) {
    ArrayShape to = site.source().arrayShape();
    site.checkEqual(
        count(site, operand.bounds(), operand.dynamic()),
        count(site, to, sizes),
        "its operand has %d elements, but the sizes of its result hold %d");
    boolean paddingIsLast =
        List.of(0).containsAll(sizes.keySet())
            && List.of(0).containsAll(operand.dynamic().keySet());
    Padded reshaped = Padded.of(site.builder().reshape(operand.data(), to.dimensions()), sizes);
    return paddingStays || paddingIsLast || to.elementCount() == 0
        ? reshaped
        : Padded.of(gather(site, operand, reshaped), sizes);
  }

  private static Instruction gather(DynamicSite site, Padded operand, Padded result) {
    Builder b = site.builder();
    ArrayShape from = operand.bounds();
    ArrayShape to = result.bounds();
    Instruction rank = site.number(0);
    for (int d = 0; d < to.rank(); d++) {
      Instruction scaled = b.apply(Opcode.MULTIPLY, rank, site.size(result, d));
      rank = b.apply(Opcode.ADD, scaled, site.positions(to, d));
    }
    Instruction position = b.splat(site.number(0), to.dimensions());
    for (int d = from.rank() - 1; d >= 0; d--) {
      Instruction size = b.apply(Opcode.MAXIMUM, site.size(operand, d), 1);
      Instruction index = b.apply(Opcode.REMAINDER, rank, size);
      position = b.apply(Opcode.ADD, position, b.apply(Opcode.MULTIPLY, index, from.strides()[d]));
      rank = b.apply(Opcode.DIVIDE, rank, size);
    }
    IndexingDimensions elementwise =
        new IndexingDimensions(List.of(), List.of(0), List.of(0), List.of(), List.of(), to.rank());
    return b.make(
        Opcode.GATHER,
        List.of(b.reshape(operand.data(), List.of(from.elementCount())), position),
        new Attributes.Gather(elementwise, List.of(1L), false));
  }

  private static Instruction count(
      DynamicSite site, ArrayShape bounds, Map<Integer, Instruction> sizes) {
    Instruction count = site.number(1);
    for (int d = 0; d < bounds.rank(); d++) {
      Instruction size = sizes.get(d);
      count =
          site.builder()
              .apply(
                  Opcode.MULTIPLY, count, size != null ? size : site.number(bounds.dimension(d)));
    }
    return count;
  }
}
