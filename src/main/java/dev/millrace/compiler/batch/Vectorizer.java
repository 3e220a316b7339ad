package dev.millrace.compiler.batch;

import dev.millrace.compiler.pass.normalize.Inlining;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.analysis.WhileLoop;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Draft;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TokenShape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Maps the computations of one module for one batch size, each once for each way it is called. */
final class Vectorizer {
  /**
   * A loop's part or a branch, mapped. Its argument is a flat tuple: the original's arrays, then
   * which rows are active. Its result is a flat tuple too.
   *
   * @param mapping which of the results are mapped
   * @param sharedBytes what its products read once for all rows
   */
  record MappedFunction(Computation computation, List<Boolean> mapping, double sharedBytes) {
    List<BatchValue.Array> inline(List<Instruction> arrays, Instruction active, Builder builder) {
      Instruction argument = builder.tuple(Axes.join(arrays, List.of(active)));
      return BatchValue.arrays(
          builder.unpack(builder.inline(computation, List.of(argument))), mapping);
    }

    /** The argument that a result merely hands back, or -1. */
    int source(int result) {
      return WhileLoop.variableReadBy(computation.root().operand(result));
    }
  }

  private record Use(Computation computation, List<Boolean> mapping) {}

  private final long size;
  private final Map<Use, MappedFunction> functions = new HashMap<>();
  private long instructions;
  private boolean timeVaries;

  Vectorizer(long size) {
    this.size = size;
  }

  long size() {
    return size;
  }

  boolean timeVaries() {
    return timeVaries;
  }

  void noteThatTimeVaries() {
    timeVaries = true;
  }

  Shape withRows(Shape shape) {
    return switch (shape) {
      case ArrayShape array ->
          ArrayShape.of(array.type(), Axes.join(List.of(size), array.dimensions()));
      case TokenShape token -> token;
      case TupleShape tuple ->
          new TupleShape(tuple.elements().stream().map(this::withRows).toList());
    };
  }

  /** Maps a computation of one parameter, given which of that parameter's arrays are mapped. */
  MappedFunction function(Computation computation, List<Boolean> mapping) {
    Use use = new Use(computation, mapping);
    MappedFunction function = functions.get(use);
    if (function == null) {
      function = map(computation, mapping);
      functions.put(use, function);
    }
    return function;
  }

  private MappedFunction map(Computation computation, List<Boolean> mapping) {
    instructions += computation.instructions().size();
    if (instructions > Inlining.MAX_INSTRUCTIONS) {
      throw Batching.refusal("its loops and branches are too many to map");
    }
    Shape declared = computation.parameters().getFirst().shape();
    List<Shape> shapes = new ArrayList<>();
    for (ArrayShape leaf : declared.leaves()) {
      shapes.add(mapping.get(shapes.size()) ? withRows(leaf) : leaf);
    }
    shapes.add(ArrayShape.of(ElementType.PRED, size));
    Builder builder = new Builder(new Draft(), computation.root());
    List<Instruction> given = builder.unpack(builder.parameter(0, new TupleShape(shapes)));
    BatchValue argument = BatchValue.nest(declared, BatchValue.arrays(given, mapping).iterator());
    BatchScope scope = new BatchScope(this, builder, given.getLast());
    List<BatchValue.Array> results = scope.run(computation, List.of(argument)).leaves();
    Instruction root = builder.tuple(BatchValue.instructions(results));
    return new MappedFunction(
        builder.draft().finish(computation.name(), root),
        BatchValue.mapping(results),
        scope.sharedBytes());
  }
}
