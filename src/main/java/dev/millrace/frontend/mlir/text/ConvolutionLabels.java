package dev.millrace.frontend.mlir.text;

import dev.millrace.frontend.mlir.Attribute;
import dev.millrace.frontend.mlir.Type;
import dev.millrace.tensor.Fault;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Reads {@code [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]} as the fields that it stands for. */
final class ConvolutionLabels {
  private ConvolutionLabels() {}

  static Attribute read(Cursor in) {
    Map<String, Attribute> fields = new HashMap<>();
    Map<String, String> activations = Map.of("b", "batch", "f", "feature");
    array(in, "input", activations, fields);
    in.expect('x');
    array(in, "kernel", Map.of("i", "input_feature", "o", "output_feature"), fields);
    in.expect("->");
    array(in, "output", activations, fields);
    return new Attribute.Dictionary(fields);
  }

  private static void array(
      Cursor in, String array, Map<String, String> letters, Map<String, Attribute> fields) {
    int start = in.mark();
    List<String> labels = in.list('[', ']', in::numeral);
    if (labels.size() > Type.Tensor.MAX_RANK) {
      throw in.error(Fault.TOO_LARGE, start, "these are too many dimensions");
    }
    List<Long> spatial = new ArrayList<>();
    while (spatial.size() < labels.size() - letters.size()) {
      spatial.add((long) labels.indexOf(String.valueOf(spatial.size())));
    }
    if (spatial.contains(-1L) || !labels.containsAll(letters.keySet())) {
      throw in.error(
          Fault.HLO_INVALID,
          start,
          "the " + array + " must name each of its two letters and its spatial dimensions once");
    }
    fields.put(array + "_spatial_dimensions", Attribute.Array.ofIntegers(spatial));
    letters.forEach(
        (letter, role) ->
            fields.put(
                array + "_" + role + "_dimension", new Attribute.Int(labels.indexOf(letter))));
  }
}
