package dev.millrace.engine;

import dev.millrace.frontend.ParsedProgram;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.HloModule;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.Signature;
import dev.millrace.tensor.TupleShape;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Makes the module of a program with symbolic sizes that a run's own sizes call for. */
final class Specializer {
  private final ParsedProgram program;
  private final Optional<FeedLoop> loop;
  private final Signature signature;

  /** The program's parameters that a run has arguments for, and those that a loop feeds. */
  private final List<Integer> given;

  private final List<Integer> fed;

  Specializer(ParsedProgram program, Optional<FeedLoop> loop) {
    this.program = program;
    this.loop = loop;
    int count = program.signature().parameters().size();
    List<Integer> bound = loop.map(FeedLoop::bound).orElse(List.of());
    List<Integer> free = Axes.except(count, bound);
    given =
        Axes.join(
            free.subList(0, Math.min(free.size(), loop.map(FeedLoop::state).orElse(count))), bound);
    fed = Axes.except(count, given);
    signature = loop.map(this::signatureOfLoop).orElse(program.signature());
  }

  Signature signature() {
    return signature;
  }

  /** The module at some small sizes. */
  HloModule example() {
    return program.module();
  }

  /**
   * The shapes of the program's own parameters in a run.
   *
   * @param arguments one for each parameter of {@link #signature}, or none
   */
  List<Shape> solve(List<Shape> arguments, Optional<Shape> infeed, Map<String, Long> dimensions) {
    if (!arguments.isEmpty() && arguments.size() != given.size()) {
      signature.checkArguments(arguments, "");
    }
    Map<Integer, Shape> known = new HashMap<>();
    for (int i = 0; i < arguments.size(); i++) {
      addIfSymbolic(given.get(i), arguments.get(i), known);
    }
    List<Shape> batch =
        infeed.map(it -> fed.size() == 1 ? List.of(it) : parts(it)).orElse(List.of());
    for (int i = 0; i < fed.size() && batch.size() == fed.size(); i++) {
      addIfSymbolic(fed.get(i), batch.get(i), known);
    }
    return program.signature().argumentShapes(known, dimensions);
  }

  /** What tells one set of {@link #solve}d shapes from another. */
  String sizesOf(List<Shape> shapes) {
    StringBuilder sizes = new StringBuilder();
    for (int i = 0; i < shapes.size(); i++) {
      if (program.signature().parameters().get(i).isSymbolic()) {
        shapes.get(i).leaves().forEach(leaf -> sizes.append(leaf.dimensions()));
      }
    }
    return sizes.toString();
  }

  /** Converts the program, which checks its own constraints on the sizes. */
  ParsedProgram at(List<Shape> shapes) {
    HloModule module = program.specializer().apply(shapes);
    return loop.isPresent()
        ? ParsedProgram.of(loop.get().around(module))
        : ParsedProgram.of(module.signature().withResultNames(signature.resultNames()), module);
  }

  private void addIfSymbolic(int position, Shape shape, Map<Integer, Shape> known) {
    if (program.signature().parameters().get(position).isSymbolic()) {
      known.put(position, shape);
    }
  }

  private Signature signatureOfLoop(FeedLoop loop) {
    Signature step = program.signature();
    List<Shape> results = parts(step.result());
    int state = Math.min(loop.state(), results.size());
    return new Signature(
        Axes.pick(step.parameterNames(), given),
        Axes.pick(step.parameters(), given),
        new TupleShape(results.subList(0, state)),
        asFeed(Axes.pick(step.parameters(), fed)),
        asFeed(results.subList(state, results.size())));
  }

  private static List<Shape> parts(Shape shape) {
    return shape instanceof TupleShape(List<Shape> elements) ? elements : List.of(shape);
  }

  private static List<Shape> asFeed(List<Shape> values) {
    return values.size() <= 1 ? values : List.of(new TupleShape(values));
  }
}
