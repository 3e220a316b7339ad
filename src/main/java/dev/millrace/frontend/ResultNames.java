package dev.millrace.frontend;

import dev.millrace.tensor.Shape;
import dev.millrace.tensor.Signature;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;

/** Turns JAX's paths to results into names: {@code result['aux']['loss']} is {@code aux.loss}. */
final class ResultNames {
  private static final Pattern ROOT = Pattern.compile("^result(?=[\\[.]|$)");
  private static final Pattern STEP = Pattern.compile("(?<=\\[')[^']*+|(?<=[\\[.])\\w++");
  private static final Pattern POSITIONS = Pattern.compile("^(?:\\[\\d++\\])++");

  private ResultNames() {}

  /** One name for each array among the results, and no two alike. */
  static List<String> of(List<String> paths, List<Shape> results) {
    List<String> whole = new ArrayList<>();
    List<String> shortened = new ArrayList<>();
    for (int i = 0; i < results.size(); i++) {
      String path = ROOT.matcher(paths.get(i)).replaceFirst("");
      String fromFirstKey = name(POSITIONS.matcher(path).replaceFirst(""));
      int arrays = results.get(i).leaves().size();
      for (int left = arrays; left > 0; left--) {
        String unnamed = Signature.unnamedResult(whole.size());
        boolean named = arrays == 1 && !fromFirstKey.isEmpty();
        whole.add(named ? name(path) : unnamed);
        shortened.add(named ? fromFirstKey : unnamed);
      }
    }
    if (areDistinct(shortened)) {
      return shortened;
    }
    if (!areDistinct(whole)) {
      for (int i = 0; i < whole.size(); i++) {
        whole.set(i, Signature.unnamedResult(i));
      }
    }
    return whole;
  }

  private static String name(String path) {
    return String.join(".", STEP.matcher(path).results().map(MatchResult::group).toList());
  }

  private static boolean areDistinct(List<String> names) {
    return Set.copyOf(names).size() == names.size();
  }
}
