package dev.millrace.server.inference;

import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.format.JsonLiteralWriter;
import java.lang.foreign.MemorySegment;
import java.util.List;
import tools.jackson.core.JsonGenerator;

/** One output of a run. Its shape is that of its value, never a bound. */
public sealed interface OutputTensor permits OutputTensor.Numbers, Classification {
  String name();

  String datatype();

  List<Long> shape();

  /** The protocol's binary form. */
  MemorySegment bytes();

  /** Writes the elements as one flat array. */
  void writeData(JsonGenerator json);

  /** An array as the program gave it. */
  record Numbers(String name, ArrayLiteral array) implements OutputTensor {
    @Override
    public String datatype() {
      return Datatypes.of(array.type());
    }

    @Override
    public List<Long> shape() {
      return array.shape().dimensions();
    }

    @Override
    public MemorySegment bytes() {
      return array.data();
    }

    @Override
    public void writeData(JsonGenerator json) {
      JsonLiteralWriter.writeFlat(array, json);
    }
  }
}
