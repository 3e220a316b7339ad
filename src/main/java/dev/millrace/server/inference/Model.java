package dev.millrace.server.inference;

import dev.millrace.engine.Executable;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Signature;
import dev.millrace.tensor.format.ParameterNames;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/**
 * A named executable as the protocol sees it. Its inputs are the parameters that are not bound to
 * the name, and its outputs are the arrays of its result.
 */
record Model(String name, String version, Executable executable, Set<Integer> bound) {
  /** An input or an output, and its place among the parameters or the result's arrays. */
  record Tensor(String name, int position, ArrayShape shape) {
    TensorMetadata metadata() {
      return new TensorMetadata(name, Datatypes.of(shape.type()), shape.dimensions());
    }

    TensorConfig config() {
      return new TensorConfig(name, "TYPE_" + Datatypes.of(shape.type()), shape.dimensions());
    }
  }

  record Metadata(
      String name,
      String platform,
      List<String> versions,
      List<TensorMetadata> inputs,
      List<TensorMetadata> outputs) {}

  record TensorMetadata(String name, String datatype, List<Long> shape) {}

  /** The same in Triton's words, which its tools ask for. */
  record Config(
      String name,
      String platform,
      int max_batch_size,
      List<TensorConfig> input,
      List<TensorConfig> output) {}

  record TensorConfig(String name, String data_type, List<Long> dims) {}

  List<Tensor> inputs() {
    Signature signature = executable.signature();
    ParameterNames names = new ParameterNames(signature);
    List<Tensor> inputs = new ArrayList<>();
    for (int i = 0; i < signature.parameters().size(); i++) {
      if (bound.contains(i)) {
        continue;
      }
      if (!(signature.parameters().get(i) instanceof ArrayShape array)) {
        throw new MillraceException(
            Fault.UNSUPPORTED,
            "the protocol carries only arrays: bind parameter %d to the name, or use POST /executions"
                .formatted(i));
      }
      inputs.add(new Tensor(names.shortName(i), i, array));
    }
    return inputs;
  }

  List<Tensor> outputs() {
    List<Tensor> outputs = new ArrayList<>();
    for (ArrayShape leaf : executable.signature().result().leaves()) {
      outputs.add(new Tensor("output" + outputs.size(), outputs.size(), leaf));
    }
    return outputs;
  }

  Metadata metadata() {
    return new Metadata(
        name,
        "xla_hlo",
        List.of(version),
        inputs().stream().map(Tensor::metadata).toList(),
        outputs().stream().map(Tensor::metadata).toList());
  }

  Config config() {
    return new Config(
        name,
        "xla_hlo",
        0,
        inputs().stream().map(Tensor::config).toList(),
        outputs().stream().map(Tensor::config).toList());
  }
}
