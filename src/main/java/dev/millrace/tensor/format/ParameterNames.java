package dev.millrace.tensor.format;

import dev.millrace.tensor.Signature;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/**
 * Finds a parameter by a name that a person or a file would give it. JAX spells {@code
 * params['dense']['w']} as {@code params__dense____w__.1}; that also answers to {@code
 * params.dense.w} and, if no other does, to {@code dense.w}.
 */
public final class ParameterNames {
  private static final Pattern SERIAL_NUMBER = Pattern.compile("\\.\\d++$");
  private static final Pattern PUNCTUATION = Pattern.compile("[^\\p{Alnum}]++");

  private final Signature signature;

  /** From the strictest spelling to the loosest. */
  private final List<Map<String, List<Integer>>> spellings =
      List.of(new HashMap<>(), new HashMap<>(), new HashMap<>(), new HashMap<>());

  public ParameterNames(Signature signature) {
    this.signature = signature;
    for (int i = 0; i < signature.parameters().size(); i++) {
      String name = signature.parameterNames().get(i);
      String plain = SERIAL_NUMBER.matcher(name).replaceFirst("");
      int path = plain.indexOf("__");
      add(0, name, i);
      add(1, plain, i);
      add(2, words(plain), i);
      add(3, words(plain.substring(Math.max(path, 0))), i);
    }
  }

  /** The name to show: without the serial number that XLA appends, where that stays unique. */
  public String shortName(int position) {
    String name = signature.parameterNames().get(position);
    String plain = SERIAL_NUMBER.matcher(name).replaceFirst("");
    return matches(plain).equals(List.of(position)) ? plain : name;
  }

  public int position(String name) {
    List<Integer> matches = matches(name);
    if (matches.size() == 1) {
      return matches.getFirst();
    }
    int numbered = ArchiveNames.position(name).orElse(Integer.MAX_VALUE);
    if (numbered < signature.parameters().size()) {
      return numbered;
    }
    throw Refusals.invalid(
        "%s names %s parameter; use a name in the signature %s, or arg0, arg1 and so on"
            .formatted(
                Refusals.quote(name), matches.isEmpty() ? "no" : "more than one", signature));
  }

  /** The keys of a checkpoint that name no parameter, sorted. Refuses one where none does. */
  public List<String> unusedAmong(Collection<String> keys) {
    List<String> unused = keys.stream().filter(this::isUnknown).sorted().toList();
    if (!unused.isEmpty() && unused.size() == keys.size()) {
      throw Refusals.invalid(
          "none of the weights, such as %s, names a parameter; the signature is %s"
              .formatted(Refusals.quote(unused.getFirst()), signature));
    }
    return unused;
  }

  private boolean isUnknown(String name) {
    return matches(name).isEmpty()
        && ArchiveNames.position(name).orElse(Integer.MAX_VALUE) >= signature.parameters().size();
  }

  private List<Integer> matches(String name) {
    for (int level = 0; level < spellings.size(); level++) {
      List<Integer> found = spellings.get(level).get(level < 2 ? name : words(name));
      if (found != null) {
        return found;
      }
    }
    return List.of();
  }

  private void add(int level, String spelling, int position) {
    spellings.get(level).computeIfAbsent(spelling, _ -> new ArrayList<>()).add(position);
  }

  private static String words(String name) {
    return PUNCTUATION.matcher(name).replaceAll(" ").strip();
  }
}
