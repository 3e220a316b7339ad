package dev.millrace.compiler.pass.normalize;

import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Compare.Direction;
import dev.millrace.hlo.Attributes.Pad.Padding;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.IndexingDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Lifting;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.List;

/**
 * Splits select-and-scatter in two: find the position that each window selects, then put the source
 * there. Where windows do not overlap, the second half is elementwise.
 *
 * <pre>
 * y = select-and-scatter(x, source, init)
 *   =>   chosen = reduce-window(x, positions)
 *        y = scatter(broadcast(init), chosen, source)
 *   or   y = select(positions == broadcast(chosen), init + broadcast(source), init)
 * </pre>
 */
public final class SelectAndScatterExpansion {
  public static final Rule RULE =
      Rule.of(
          "select-and-scatter-expansion",
          SelectAndScatterExpansion::rewrite,
          Opcode.SELECT_AND_SCATTER);

  /** The position of padding, and so the choice of a window that holds nothing else. */
  private static final long NOWHERE = -1;

  private final Builder builder;
  private final Attributes.SelectAndScatter attributes;
  private final Instruction operand;
  private final Instruction source;
  private final Instruction initial;
  private final Instruction positions;
  private final Instruction nowhere;

  private SelectAndScatterExpansion(Instruction instruction, Builder builder) {
    this.builder = builder;
    this.attributes = instruction.attributes(Attributes.SelectAndScatter.class);
    this.operand = instruction.operand(0);
    this.source = instruction.operand(1);
    this.initial = instruction.operand(2);
    long count = operand.arrayShape().elementCount();
    ElementType index = count <= Integer.MAX_VALUE ? ElementType.S32 : ElementType.S64;
    this.positions =
        builder.reshape(builder.iota(ArrayShape.of(index, count), 0), sizesOf(operand));
    this.nowhere = builder.filled(ArrayShape.of(index), NOWHERE);
  }

  public static Instruction rewrite(Instruction instruction, Builder builder) {

    SelectAndScatterExpansion expansion = new SelectAndScatterExpansion(instruction, builder);
    Instruction chosen = expansion.choose();
    return expansion.hasDisjointWindows() ? expansion.spread(chosen) : expansion.scatter(chosen);
  }

  private boolean hasDisjointWindows() {
    return Lifting.isPossible(attributes.scatter())
        && source.arrayShape().elementCount() > 0
        && attributes.window().stream()
            .allMatch(w -> w.size() == w.stride() && w.baseDilation() * w.windowDilation() == 1);
  }

  private Instruction choose() {
    List<Instruction> start =
        List.of(builder.zeros(ArrayShape.of(operand.arrayShape().type())), nowhere);
    Computation reducer =
        builder.computation("choose", Builder.shapesOf(Axes.join(start, start)), this::keepOne);
    return builder
        .reduceWindow(List.of(operand, positions), start, attributes.window(), reducer)
        .getLast();
  }

  /** Of two pairs of value and position, the one that is selected and is not padding. */
  private Instruction keepOne(Builder b, List<Instruction> pairs) {
    Instruction selected = b.inline(attributes.select(), List.of(pairs.get(0), pairs.get(2)));
    Instruction keepsFirst =
        b.apply(
            Opcode.OR,
            b.compare(Direction.EQ, pairs.get(3), NOWHERE),
            b.apply(Opcode.AND, b.compare(Direction.NE, pairs.get(1), NOWHERE), selected));
    return b.tuple(
        List.of(
            b.select(keepsFirst, pairs.get(0), pairs.get(2)),
            b.select(keepsFirst, pairs.get(1), pairs.get(3))));
  }

  private Instruction scatter(Instruction chosen) {
    List<Long> flat = List.of(operand.arrayShape().elementCount());
    IndexingDimensions dimensions =
        new IndexingDimensions(
            List.of(), List.of(0), List.of(0), List.of(), List.of(), chosen.arrayShape().rank());
    Instruction scattered =
        builder.make(
            Opcode.SCATTER,
            Builder.resized(initial, flat),
            List.of(builder.splat(initial, flat), chosen, source),
            new Attributes.Scatter(dimensions, false, false, attributes.scatter()));
    return builder.reshape(scattered, sizesOf(operand));
  }

  /** Works on the area that the windows cover, with each dimension split as window and offset. */
  private Instruction spread(Instruction chosen) {
    List<Padding> cover = new ArrayList<>();
    List<Long> split = new ArrayList<>();
    List<Integer> windows = new ArrayList<>();
    for (int d = 0; d < attributes.window().size(); d++) {
      WindowDimension window = attributes.window().get(d);
      long count = sizesOf(source).get(d);
      long high = count * window.size() - window.padLow() - sizesOf(operand).get(d);
      cover.add(new Padding(window.padLow(), high, 0));
      windows.add(split.size());
      split.add(count);
      if (window.size() > 1) {
        split.add(window.size());
      }
    }
    Instruction covered = builder.pad(positions, nowhere, cover);
    Instruction isChosen =
        builder.compare(
            Direction.EQ,
            builder.reshape(covered, split),
            builder.broadcast(chosen, split, windows));
    Instruction combined =
        Lifting.apply(
            builder,
            attributes.scatter(),
            List.of(builder.splat(initial, sizesOf(source)), source));
    Instruction result =
        builder.select(
            isChosen, builder.broadcast(combined, split, windows), builder.splat(initial, split));
    return builder.pad(
        builder.reshape(result, sizesOf(covered)),
        initial,
        cover.stream().map(p -> new Padding(-p.low(), -p.high(), 0)).toList());
  }
}
