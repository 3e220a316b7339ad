package dev.millrace.hlo.text;

import dev.millrace.hlo.HloException;
import dev.millrace.hlo.Origin;
import dev.millrace.tensor.Fault;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SortedSet;
import java.util.TreeSet;
import java.util.stream.Collectors;

/** Gathers what a module uses and Millrace cannot run, so that one error lists it all. */
final class UnsupportedFeatures {
  private static final int MAX_FEATURES_SHOWN = 100;
  private static final int MAX_LINES_SHOWN = 10;

  private final Lexer lexer;
  private final Map<String, SortedSet<Integer>> offsets = new HashMap<>();

  UnsupportedFeatures(Lexer lexer) {
    this.lexer = lexer;
  }

  void add(int offset, String feature) {
    offsets.computeIfAbsent(feature, _ -> new TreeSet<>()).add(offset);
  }

  void throwIfAny() {
    if (offsets.isEmpty()) {
      return;
    }
    var features =
        offsets.entrySet().stream()
            .sorted(Comparator.comparing(feature -> feature.getValue().first()))
            .toList();
    List<String> described =
        features.stream().map(f -> f.getKey() + " (" + lines(f.getValue()) + ")").toList();
    Origin first = lexer.origin(features.getFirst().getValue().first(), List.of());
    throw new HloException(
        Fault.UNSUPPORTED,
        "not supported: " + join(described, "; ", MAX_FEATURES_SHOWN),
        first.line(),
        first.column());
  }

  private String lines(SortedSet<Integer> places) {
    List<Integer> lines =
        places.stream().map(offset -> lexer.origin(offset, List.of()).line()).distinct().toList();
    return (lines.size() == 1 ? "line " : "lines ") + join(lines, ", ", MAX_LINES_SHOWN);
  }

  private static String join(List<?> items, String separator, int most) {
    String rest = items.size() > most ? " and " + (items.size() - most) + " more" : "";
    return items.stream()
        .limit(most)
        .map(Object::toString)
        .collect(Collectors.joining(separator, "", rest));
  }
}
