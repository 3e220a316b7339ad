package dev.millrace.hlo.expand;

import static dev.millrace.hlo.Attributes.Compare.Direction.LT;
import static dev.millrace.hlo.Attributes.None.NONE;
import static dev.millrace.hlo.Opcode.ADD;
import static dev.millrace.hlo.Opcode.CALL;
import static dev.millrace.hlo.Opcode.COPY;
import static dev.millrace.hlo.Opcode.SUBTRACT;
import static dev.millrace.hlo.Opcode.TUPLE;
import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.build.Builder;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;

/**
 * A {@code scan} as a loop over one dimension. The step takes a slice of each input, then the
 * carries, and gives a slice of each output, then the carries.
 *
 * <pre>
 * state = (i, inputs, carries, outputs)
 * while (i < length): (outputs[i], carries) = step(inputs[i], carries)
 * </pre>
 */
public record Scan(int dimension, int carries, boolean reverse, Computation step) {
  private static final ArrayShape COUNTER = ArrayShape.of(ElementType.S64);

  /** The outputs, then the last carries. */
  public Instruction expand(Written w) {
    Builder b = w.builder();
    List<Shape> results =
        w.shape() instanceof TupleShape tuple ? tuple.elements() : List.of(w.shape());
    int inputs = w.operands().size() - carries;
    int outputs = results.size() - carries;
    w.require(
        carries >= 0 && inputs >= 0 && outputs >= 0 && inputs + outputs > 0,
        "it must take and give " + carries + " carries, and have an input or an output");
    List<Shape> scanned = new ArrayList<>(results.subList(0, outputs));
    w.operands().subList(0, inputs).forEach(input -> scanned.add(input.shape()));
    long length = length(w, scanned);

    List<Instruction> initial = new ArrayList<>(w.operands());
    initial.addFirst(b.zeros(COUNTER));
    IntStream.range(0, outputs).forEach(i -> initial.add(b.filledWithReal(w.result(i), 0)));
    List<Instruction> last =
        length == 0
            ? initial
            : b.loop(
                initial,
                (c, state) -> c.compare(LT, state.getFirst(), length),
                (body, state) -> next(w, body, state, inputs, length));
    List<Instruction> parts =
        Axes.join(
            last.subList(1 + inputs + carries, last.size()),
            last.subList(1 + inputs, 1 + inputs + carries));
    return w.shape() instanceof TupleShape
        ? b.make(TUPLE, w.shape(), parts, NONE)
        : b.make(COPY, w.shape(), parts, NONE);
  }

  private long length(Written w, List<Shape> scanned) {
    Set<Long> lengths = new HashSet<>();
    for (Shape shape : scanned) {
      w.require(
          shape instanceof ArrayShape array
              && dimension >= 0
              && dimension < array.rank()
              && array.dynamicDimensions().isEmpty(),
          "its inputs and outputs must be arrays of fixed size with a dimension " + dimension);
      lengths.add(shape.asArray().dimension(dimension));
    }
    w.require(lengths.size() == 1, "its inputs and outputs differ in length");
    return lengths.iterator().next();
  }

  private List<Instruction> next(
      Written w, Builder b, List<Instruction> state, int inputs, long length) {
    List<Instruction> parts = new ArrayList<>(state);
    int outputs = state.size() - 1 - inputs - carries;
    Instruction count = parts.getFirst();
    Instruction position =
        reverse ? b.apply(SUBTRACT, b.filled(COUNTER, length - 1), count) : count;

    List<Instruction> arguments = new ArrayList<>(parts.subList(1, 1 + inputs + carries));
    for (int i = 0; i < inputs; i++) {
      Instruction input = arguments.get(i);
      Instruction piece = b.dynamicSlice(input, starts(b, position, input), slice(input));
      arguments.set(i, b.reshape(piece, Axes.splice(sizesOf(input), dimension, List.of())));
    }
    Instruction result = b.make(CALL, arguments, new Attributes.Call(step));
    boolean packed = outputs + carries > 1 || result.shape() instanceof TupleShape;
    for (int i = 0; i < outputs + carries; i++) {
      Instruction value = packed ? b.element(result, i) : result;
      if (i < outputs) {
        Instruction output = parts.get(1 + inputs + carries + i);
        w.require(value.shape() instanceof ArrayShape, "its step must give arrays as outputs");
        parts.set(
            1 + inputs + carries + i,
            b.dynamicUpdate(output, b.reshape(value, slice(output)), starts(b, position, output)));
      } else {
        parts.set(1 + inputs + i - outputs, value);
      }
    }
    parts.set(0, b.apply(ADD, count, 1));
    return parts;
  }

  private List<Long> slice(Instruction array) {
    return Axes.splice(sizesOf(array), dimension, List.of(1L));
  }

  private List<Instruction> starts(Builder b, Instruction position, Instruction array) {
    List<Instruction> zeros = Collections.nCopies(sizesOf(array).size(), b.zeros(COUNTER));
    return Axes.splice(zeros, dimension, List.of(position));
  }
}
