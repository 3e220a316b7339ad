package dev.millrace.server.inference;

import dev.millrace.engine.model.ModelInput;
import dev.millrace.engine.model.ModelLease;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Signature;
import dev.millrace.tensor.format.ParameterNames;
import dev.millrace.tensor.format.Refusals;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * A version as the protocol sees it. Its inputs are the parameters that have no weight, and its
 * outputs are the arrays of its result.
 */
final class ModelTensors {
  /** An input or an output, and its place among the parameters or the result's arrays. */
  record Slot(String name, int position, ArrayShape shape) {
    /** -1 stands for a size that is symbolic, or only a bound. */
    List<Long> dimensions() {
      return IntStream.range(0, shape.rank())
          .mapToObj(d -> shape.isOpen(d) ? ArrayShape.SYMBOLIC : shape.dimension(d))
          .toList();
    }

    String datatype() {
      return Refusals.at(Refusals.quote(name), () -> Datatypes.of(shape.type()));
    }
  }

  private final Signature signature;
  private final Map<String, Slot> inputs = new LinkedHashMap<>();
  private final List<Slot> outputs;

  ModelTensors(ModelLease model) {
    signature = model.executable().signature();
    for (ModelInput input : model.inputs()) {
      if (!(input.shape() instanceof ArrayShape array)) {
        throw new MillraceException(
            Fault.UNSUPPORTED,
            "the protocol carries only arrays, and the input %s is %s: use POST /executions"
                .formatted(Refusals.quote(input.name()), input.shape()));
      }
      inputs.put(input.name(), new Slot(input.name(), input.position(), array));
    }
    List<ArrayShape> leaves = signature.result().leaves();
    outputs =
        IntStream.range(0, leaves.size())
            .mapToObj(i -> new Slot(signature.resultNames().get(i), i, leaves.get(i)))
            .toList();
  }

  Collection<Slot> inputs() {
    return inputs.values();
  }

  List<Slot> outputs() {
    return outputs;
  }

  /** By the name that the metadata shows, or by any other that its parameter answers to. */
  Slot input(String name) {
    Slot shown = inputs.get(name);
    if (shown != null) {
      return shown;
    }
    int position;
    try {
      position = new ParameterNames(signature).position(name);
    } catch (MillraceException _) {
      throw Refusals.invalid("the model's inputs are " + names(inputs()));
    }
    return inputs().stream()
        .filter(input -> input.position() == position)
        .findFirst()
        .orElseThrow(() -> Refusals.invalid("it is bound to a weight of the model"));
  }

  Slot output(String name) {
    return outputs.stream()
        .filter(output -> output.name().equals(name))
        .findFirst()
        .orElseThrow(() -> Refusals.invalid("the model's outputs are " + names(outputs)));
  }

  static List<String> names(Collection<Slot> slots) {
    return slots.stream().map(Slot::name).toList();
  }
}
