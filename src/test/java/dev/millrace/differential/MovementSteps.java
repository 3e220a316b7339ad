package dev.millrace.differential;

import static dev.millrace.hlo.Attributes.None.NONE;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Attributes.Pad.Padding;
import dev.millrace.hlo.Attributes.Slice.Range;
import dev.millrace.hlo.Opcode;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Layout;
import java.util.ArrayList;
import java.util.List;

/** Steps that rearrange elements. */
final class MovementSteps {
  private MovementSteps() {}

  static Value broadcast(Graph g) {
    Value value = Operands.any(g);
    int rank = value.rank() + 1 + g.dice.below(2);
    List<Integer> kept = g.dice.subset(rank, value.rank());
    kept = g.dice.chance(0.1) ? g.dice.shuffled(kept) : kept;
    List<Long> sizes = new ArrayList<>();
    for (int d = 0; d < rank; d++) {
      sizes.add(kept.contains(d) ? value.size(kept.indexOf(d)) : g.dice.size());
    }
    return g.broadcast(value, sizes, kept);
  }

  static Value iota(Graph g) {
    Value like = Operands.array(g);
    return g.iota(g.dice.type(), like.sizes(), g.dice.below(like.rank()));
  }

  static Value reshape(Graph g) {
    Value value = Operands.any(g);
    List<Long> sizes = new ArrayList<>(value.sizes());
    for (int edits = 1 + g.dice.below(2); edits > 0; edits--) {
      int d = g.dice.below(sizes.size() + 1);
      if (d + 1 < sizes.size() && g.dice.chance(0.5)) {
        sizes.set(d, sizes.get(d) * sizes.remove(d + 1));
      } else if (d < sizes.size() && sizes.get(d) > 0) {
        long size = sizes.get(d);
        long factor = g.dice.divisor(size);
        sizes.set(d, size / factor);
        sizes.add(d, factor);
      } else {
        sizes.add(d, 1L);
      }
    }
    return g.reshape(value, g.dice.chance(0.2) ? g.dice.shuffled(sizes) : sizes);
  }

  static Value transpose(Graph g) {
    Value value = Operands.any(g, v -> v.rank() > 1);
    Attributes order = new Attributes.Dimensions(g.dice.permutation(value.rank()));
    return g.move(Opcode.TRANSPOSE, List.of(value), order);
  }

  /** Reshapes and transposes in turn, whose indices do not cancel. */
  static Value shuffles(Graph g) {
    Value value = Operands.any(g, v -> v.count() > 3);
    Value shuffled = value;
    for (int rounds = g.dice.oneOf(2, 5, 12, 30); rounds > 0; rounds--) {
      List<Long> sizes = new ArrayList<>(List.of(value.count()));
      for (int splits = 1 + g.dice.below(2); splits > 0; splits--) {
        long factor = g.dice.divisor(sizes.getLast());
        sizes.addAll(List.of(factor, sizes.removeLast() / factor));
      }
      Attributes order = new Attributes.Dimensions(g.dice.permutation(sizes.size()));
      shuffled = g.move(Opcode.TRANSPOSE, List.of(g.reshape(shuffled, sizes)), order);
      if (g.dice.chance(0.2)) {
        Attributes reversed = new Attributes.Dimensions(g.dice.subset(sizes.size()));
        shuffled = g.move(Opcode.REVERSE, List.of(shuffled), reversed);
      }
    }
    return g.reshape(shuffled, value.sizes());
  }

  static Value reverse(Graph g) {
    Value value = Operands.array(g);
    Attributes reversed = new Attributes.Dimensions(g.dice.subset(value.rank()));
    return g.move(Opcode.REVERSE, List.of(value), reversed);
  }

  static Value bitcast(Graph g) {
    Value value = Operands.array(g);
    ArrayShape stored = value.shape().withLayout(new Layout(g.dice.permutation(value.rank()), ""));
    ArrayShape read =
        ArrayShape.of(value.type(), g.dice.shuffled(value.sizes()))
            .withLayout(new Layout(g.dice.permutation(value.rank()), ""));
    Value copy = g.move(Opcode.COPY, stored, List.of(value), NONE);
    return g.apply(Opcode.COPY, g.move(Opcode.BITCAST, read, List.of(copy), NONE));
  }

  static Value slice(Graph g) {
    Value value = Operands.array(g);
    List<Range> ranges = new ArrayList<>();
    for (long size : value.sizes()) {
      long start = g.dice.mostly(0, 0, size / 2);
      long limit = g.dice.mostly(size, Math.min(start + 1, size), size);
      ranges.add(new Range(start, limit, g.dice.mostly(1, 1, 3)));
    }
    return g.move(Opcode.SLICE, List.of(value), new Attributes.Slice(ranges));
  }

  static Value pad(Graph g) {
    Value value = Operands.array(g);
    List<Padding> paddings = new ArrayList<>();
    for (int d = 0; d < value.rank(); d++) {
      paddings.add(
          new Padding(g.dice.mostly(0, -2, 5), g.dice.mostly(0, -2, 5), g.dice.mostly(0, 0, 2)));
    }
    Value filler = Operands.shaped(g, value.type(), List.of());
    return g.move(Opcode.PAD, List.of(value, filler), new Attributes.Pad(paddings));
  }

  static Value concatenate(Graph g) {
    Value value = Operands.array(g);
    int joined = g.dice.below(value.rank());
    List<Value> parts = new ArrayList<>(List.of(value));
    for (int more = g.dice.oneOf(0, 1, 1, 1, 2, 2, 3, 9); more > 0; more--) {
      List<Long> sizes = new ArrayList<>(value.sizes());
      sizes.set(joined, g.dice.oneOf(value.size(joined), g.dice.size(), 1L));
      parts.add(Operands.shaped(g, value.type(), sizes));
    }
    return g.move(Opcode.CONCATENATE, g.dice.shuffled(parts), new Attributes.Dimension(joined));
  }

  static Value dynamicSlice(Graph g) {
    Value value = Operands.array(g);
    List<Value> operands = starts(g, value);
    operands.addFirst(value);
    return g.move(Opcode.DYNAMIC_SLICE, operands, new Attributes.DynamicSlice(part(g, value)));
  }

  static Value dynamicUpdateSlice(Graph g) {
    return updated(g, Operands.array(g));
  }

  /** The update is often read from the array itself: the hazard of working in place. */
  static Value updated(Graph g, Value value) {
    List<Long> sizes = part(g, value);
    Value update = Operands.shaped(g, value.type(), sizes);
    if (g.dice.chance(0.4)) {
      List<Value> reading = starts(g, value);
      reading.addFirst(value);
      update = g.move(Opcode.DYNAMIC_SLICE, reading, new Attributes.DynamicSlice(sizes));
    }
    List<Value> operands = starts(g, value);
    operands.addAll(0, List.of(value, update));
    return g.move(Opcode.DYNAMIC_UPDATE_SLICE, operands, NONE);
  }

  static List<Long> part(Graph g, Value value) {
    return value.sizes().stream()
        .<Long>map(size -> size == 0 ? 0L : g.dice.oneOf(size, 1L, g.dice.between(1, size)))
        .toList();
  }

  private static List<Value> starts(Graph g, Value value) {
    ElementType type = g.dice.indexType();
    List<Value> starts = new ArrayList<>();
    value.sizes().forEach(size -> starts.add(Operands.indices(g, type, List.of(), size)));
    return starts;
  }
}
