package dev.millrace.compiler.dynamic;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Pad.Padding;
import dev.millrace.hlo.Attributes.Slice.Range;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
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
  static Padded concatenate(Emitter emit, List<Padded> parts) {
    int joined = SizeRules.dimension(emit);
    Map<Integer, Instruction> sizes = emit.common(parts);
    if (!sizes.containsKey(joined)) {
      return Padded.of(emit.repeat(SizeRules.data(parts)), sizes);
    }
    ArrayShape bounds = emit.source().arrayShape();
    Instruction result = emit.broadcast(emit.zero(parts.getFirst()), bounds, List.of());
    List<Instruction> starts = new ArrayList<>(Collections.nCopies(bounds.rank(), emit.number(0)));
    for (Padded part : parts) {
      result = update(emit, result, part.data(), starts);
      starts.set(joined, emit.apply(Opcode.ADD, starts.get(joined), emit.size(part, joined)));
    }
    sizes.put(joined, starts.get(joined));
    return Padded.of(result, sizes);
  }

  /** Reversing brings the padding to the front, from where it is shifted out. */
  static Padded reverse(Emitter emit, Padded operand) {
    ArrayShape bounds = operand.bounds();
    List<Instruction> starts = new ArrayList<>();
    List<Long> room = new ArrayList<>();
    for (int d = 0; d < bounds.rank(); d++) {
      long shiftable =
          operand.isDynamic(d) && SizeRules.dimensions(emit).contains(d) ? bounds.dimension(d) : 0;
      Instruction padding =
          emit.apply(Opcode.SUBTRACT, emit.number(bounds.dimension(d)), emit.size(operand, d));
      starts.add(emit.apply(Opcode.MINIMUM, padding, shiftable));
      room.add(shiftable);
    }
    Padded reversed = Padded.whole(emit.repeat(List.of(operand.data())));
    return Padded.of(
        window(emit, extend(emit, reversed, room), starts, bounds.dimensions()), operand.dynamic());
  }

  static Padded slice(Emitter emit, Padded operand) {
    List<Range> ranges = emit.source().attributes(Attributes.Slice.class).ranges();
    Map<Integer, Instruction> sizes = operand.dynamic();
    sizes.replaceAll(
        (d, size) -> {
          Range range = ranges.get(d);
          Instruction end =
              emit.apply(
                  Opcode.CLAMP, emit.number(range.start()), size, emit.number(range.limit()));
          Instruction roundedUp = emit.apply(Opcode.ADD, end, range.stride() - 1 - range.start());
          return emit.apply(Opcode.DIVIDE, roundedUp, range.stride());
        });
    return Padded.of(emit.repeat(List.of(operand.data())), sizes);
  }

  static Padded pad(Emitter emit, Padded operand, Instruction value) {
    List<Padding> paddings = emit.source().attributes(Attributes.Pad.class).paddings();
    Map<Integer, Instruction> sizes = operand.dynamic();
    Instruction masked = emit.mask(operand.data(), sizes, List.copyOf(sizes.keySet()), value);
    sizes.replaceAll(
        (d, size) -> {
          Padding padding = paddings.get(d);
          Instruction spread = dilate(emit, size, padding.interior() + 1);
          Instruction padded = emit.apply(Opcode.ADD, spread, padding.low() + padding.high());
          return emit.apply(Opcode.MAXIMUM, padded, 0);
        });
    return Padded.of(emit.repeat(List.of(masked, value)), sizes);
  }

  /** The span of {@code size} elements that stand {@code step} apart. */
  static Instruction dilate(Emitter emit, Instruction size, long step) {
    Instruction span = emit.apply(Opcode.ADD, emit.apply(Opcode.MULTIPLY, size, step), 1 - step);
    return emit.apply(Opcode.MAXIMUM, span, 0);
  }

  static Padded dynamicSlice(Emitter emit, List<Padded> operands) {
    Padded operand = operands.getFirst();
    List<Long> bounds = emit.source().arrayShape().dimensions();
    Map<Integer, Instruction> sizes = operand.dynamic();
    sizes.replaceAll((d, size) -> emit.apply(Opcode.MINIMUM, size, bounds.get(d)));
    Padded result = Padded.of(emit.repeat(SizeRules.data(operands)), sizes);
    List<Instruction> starts =
        clampedStarts(emit, operand, result, operands.subList(1, operands.size()));
    return Padded.of(window(emit, operand.data(), starts, bounds), sizes);
  }

  /** The operand grows so that the update's padding, which writes back what is there, has room. */
  static Padded dynamicUpdateSlice(Emitter emit, List<Padded> operands) {
    Padded operand = operands.getFirst();
    Padded given = operands.get(1);
    Map<Integer, Instruction> sizes = new HashMap<>();
    List<Long> room = new ArrayList<>();
    for (int d = 0; d < operand.bounds().rank(); d++) {
      if (operand.isDynamic(d) || given.isDynamic(d)) {
        sizes.put(d, emit.apply(Opcode.MINIMUM, emit.size(operand, d), emit.size(given, d)));
      }
      room.add(given.isDynamic(d) ? given.bounds().dimension(d) : 0);
    }
    Padded update = Padded.of(given.data(), sizes);
    List<Instruction> starts =
        clampedStarts(emit, operand, update, operands.subList(2, operands.size()));
    Instruction extended = extend(emit, operand, room);
    Instruction old = window(emit, extended, starts, update.bounds().dimensions());
    Instruction merged = emit.mask(update.data(), sizes, List.copyOf(sizes.keySet()), old);
    List<Range> original =
        operand.bounds().dimensions().stream().map(size -> new Range(0, size, 1)).toList();
    Instruction result =
        emit.make(
            Opcode.SLICE,
            List.of(update(emit, extended, merged, starts)),
            new Attributes.Slice(original));
    return Padded.of(result, operand.dynamic());
  }

  private static List<Instruction> clampedStarts(
      Emitter emit, Padded operand, Padded window, List<Padded> starts) {
    List<Instruction> clamped = new ArrayList<>();
    for (int d = 0; d < starts.size(); d++) {
      Instruction last = emit.apply(Opcode.SUBTRACT, emit.size(operand, d), emit.size(window, d));
      clamped.add(emit.apply(Opcode.MINIMUM, emit.indices(starts.get(d).data()), last));
    }
    return clamped;
  }

  private static Instruction extend(Emitter emit, Padded array, List<Long> room) {
    return emit.make(
        Opcode.PAD,
        List.of(array.data(), emit.zero(array)),
        new Attributes.Pad(room.stream().map(high -> new Padding(0, high, 0)).toList()));
  }

  private static Instruction window(
      Emitter emit, Instruction array, List<Instruction> starts, List<Long> sizes) {
    List<Instruction> operands = new ArrayList<>(starts);
    operands.addFirst(array);
    return emit.make(Opcode.DYNAMIC_SLICE, operands, new Attributes.DynamicSlice(sizes));
  }

  private static Instruction update(
      Emitter emit, Instruction array, Instruction update, List<Instruction> starts) {
    List<Instruction> operands = new ArrayList<>(List.of(array, update));
    operands.addAll(starts);
    return emit.make(Opcode.DYNAMIC_UPDATE_SLICE, operands, Attributes.None.NONE);
  }
}
