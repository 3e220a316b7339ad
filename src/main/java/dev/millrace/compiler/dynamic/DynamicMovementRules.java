package dev.millrace.compiler.dynamic;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Pad.Padding;
import dev.millrace.hlo.Attributes.Slice.Range;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Rules for opcodes that place elements relative to the end of a dimension. */
final class DynamicMovementRules {
  private DynamicMovementRules() {}

  /** Each part overwrites the padding of the one before. */
  static Padded concatenate(DynamicSite site, List<Padded> parts) {
    Builder b = site.builder();
    int joined = SizeRules.dimension(site);
    List<Map<Integer, Instruction>> others = parts.stream().map(Padded::dynamic).toList();
    others.forEach(part -> part.remove(joined));
    Map<Integer, Instruction> sizes = site.agreed(others);
    if (parts.stream().noneMatch(part -> part.isDynamic(joined))) {
      return Padded.of(site.repeat(SizeRules.data(parts)), sizes);
    }
    ArrayShape bounds = site.source().arrayShape();
    Instruction result = b.splat(site.zero(parts.getFirst()), bounds.dimensions());
    List<Instruction> starts = new ArrayList<>(Collections.nCopies(bounds.rank(), site.number(0)));
    for (Padded part : parts) {
      result = b.dynamicUpdate(result, part.data(), starts);
      starts.set(joined, b.apply(Opcode.ADD, starts.get(joined), site.size(part, joined)));
    }
    sizes.put(joined, starts.get(joined));
    return Padded.of(result, sizes);
  }

  /** Reversing brings the padding to the front, from where it is shifted out. */
  static Padded reverse(DynamicSite site, Padded operand) {
    Builder b = site.builder();
    ArrayShape bounds = operand.bounds();
    List<Instruction> starts = new ArrayList<>();
    List<Long> room = new ArrayList<>();
    for (int d = 0; d < bounds.rank(); d++) {
      long shiftable =
          operand.isDynamic(d) && SizeRules.dimensions(site).contains(d) ? bounds.dimension(d) : 0;
      Instruction padding =
          b.apply(Opcode.SUBTRACT, site.number(bounds.dimension(d)), site.size(operand, d));
      starts.add(b.apply(Opcode.MINIMUM, padding, shiftable));
      room.add(shiftable);
    }
    Padded reversed = Padded.whole(site.repeat(List.of(operand.data())));
    return Padded.of(
        b.dynamicSlice(extend(site, reversed, room), starts, bounds.dimensions()),
        operand.dynamic());
  }

  static Padded slice(DynamicSite site, Padded operand) {
    Builder b = site.builder();
    List<Range> ranges = site.source().attributes(Attributes.Slice.class).ranges();
    Map<Integer, Instruction> sizes = operand.dynamic();
    sizes.replaceAll(
        (d, size) -> {
          Range range = ranges.get(d);
          Instruction end =
              b.apply(Opcode.CLAMP, site.number(range.start()), size, site.number(range.limit()));
          Instruction roundedUp = b.apply(Opcode.ADD, end, range.stride() - 1 - range.start());
          return b.apply(Opcode.DIVIDE, roundedUp, range.stride());
        });
    return Padded.of(site.repeat(List.of(operand.data())), sizes);
  }

  static Padded pad(DynamicSite site, Padded operand, Instruction value) {
    Builder b = site.builder();
    List<Padding> paddings = site.source().attributes(Attributes.Pad.class).paddings();
    Map<Integer, Instruction> sizes = operand.dynamic();
    Instruction masked = site.mask(operand.data(), sizes, List.copyOf(sizes.keySet()), value);
    sizes.replaceAll(
        (d, size) -> {
          Padding padding = paddings.get(d);
          Instruction spread = dilate(site, size, padding.interior() + 1);
          Instruction padded = b.apply(Opcode.ADD, spread, padding.low() + padding.high());
          return b.apply(Opcode.MAXIMUM, padded, 0);
        });
    return Padded.of(site.repeat(List.of(masked, value)), sizes);
  }

  /** The span of {@code size} elements that stand {@code step} apart. */
  static Instruction dilate(DynamicSite site, Instruction size, long step) {
    Builder b = site.builder();
    Instruction span = b.apply(Opcode.ADD, b.apply(Opcode.MULTIPLY, size, step), 1 - step);
    return b.apply(Opcode.MAXIMUM, span, 0);
  }

  static Padded dynamicSlice(DynamicSite site, List<Padded> operands) {
    Builder b = site.builder();
    Padded operand = operands.getFirst();
    List<Long> bounds = site.source().arrayShape().dimensions();
    Map<Integer, Instruction> sizes = operand.dynamic();
    sizes.replaceAll((d, size) -> b.apply(Opcode.MINIMUM, size, bounds.get(d)));
    Padded result = Padded.of(site.repeat(SizeRules.data(operands)), sizes);
    List<Instruction> starts =
        clampedStarts(site, operand, result, operands.subList(1, operands.size()));
    return Padded.of(b.dynamicSlice(operand.data(), starts, bounds), sizes);
  }

  /** The operand grows so that the update's padding, which writes back what is there, has room. */
  static Padded dynamicUpdateSlice(DynamicSite site, List<Padded> operands) {
    Builder b = site.builder();
    Padded operand = operands.getFirst();
    Padded given = operands.get(1);
    Map<Integer, Instruction> sizes = new HashMap<>();
    List<Long> room = new ArrayList<>();
    for (int d = 0; d < operand.bounds().rank(); d++) {
      if (operand.isDynamic(d) || given.isDynamic(d)) {
        sizes.put(d, b.apply(Opcode.MINIMUM, site.size(operand, d), site.size(given, d)));
      }
      room.add(given.isDynamic(d) ? given.bounds().dimension(d) : 0);
    }
    Padded update = Padded.of(given.data(), sizes);
    List<Instruction> starts =
        clampedStarts(site, operand, update, operands.subList(2, operands.size()));
    Instruction extended = extend(site, operand, room);
    Instruction old = b.dynamicSlice(extended, starts, update.bounds().dimensions());
    Instruction merged = site.mask(update.data(), sizes, List.copyOf(sizes.keySet()), old);
    List<Range> original =
        operand.bounds().dimensions().stream().map(size -> new Range(0, size, 1)).toList();
    Instruction result = b.slice(b.dynamicUpdate(extended, merged, starts), original);
    return Padded.of(result, operand.dynamic());
  }

  private static List<Instruction> clampedStarts(
      DynamicSite site, Padded operand, Padded window, List<Padded> starts) {
    Builder b = site.builder();
    List<Instruction> clamped = new ArrayList<>();
    for (int d = 0; d < starts.size(); d++) {
      Instruction last = b.apply(Opcode.SUBTRACT, site.size(operand, d), site.size(window, d));
      clamped.add(b.apply(Opcode.MINIMUM, site.indices(starts.get(d).data()), last));
    }
    return clamped;
  }

  private static Instruction extend(DynamicSite site, Padded array, List<Long> room) {
    List<Padding> paddings = room.stream().map(high -> new Padding(0, high, 0)).toList();
    return site.builder().pad(array.data(), site.zero(array), paddings);
  }
}
