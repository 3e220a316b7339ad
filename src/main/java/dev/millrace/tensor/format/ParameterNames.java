package dev.millrace.tensor.format;

import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;

import dev.millrace.tensor.Signature;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.OptionalInt;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Finds a parameter by a name that a person or a checkpoint would give it. JAX names a parameter by
 * its path in the arguments, and HLO turns that path's punctuation into underscores, so names are
 * compared word by word. A checkpoint knows nothing of the argument's own name, nor of the {@code
 * value} in which Flax nnx wraps each array. So {@code layers.0.bias} finds each of
 *
 * <ul>
 *   <li>{@code params['layers'][0]['bias']}, or in HLO {@code params__layers___0___bias__.1};
 *   <li>Equinox's {@code model.layers[0].bias}, or {@code model_layers_0__bias.1};
 *   <li>nnx's {@code state['layers'][0]['bias'].value}.
 * </ul>
 */
public final class ParameterNames {
  private static final Pattern SERIAL_NUMBER = Pattern.compile("\\.\\d++$");
  private static final Pattern PUNCTUATION = Pattern.compile("[^\\p{Alnum}]++");
  private static final Pattern WRAPPER = Pattern.compile(" (?:raw )?value$");
  private static final Pattern END_OF_ARGUMENT = Pattern.compile("[.\\[]|__");
  private static final int MAX_WORDS_LEFT_OUT = 8;
  private static final String HOW_TO_GET_NAMES =
      "export with as_text(debug_info=True) to keep their names, or call the weights arr_0, arr_1"
          + " and so on; ";

  /** A parameter that a key finds if the words {@code leftOut} are put before it. */
  private record Match(int position, String leftOut) {}

  private final Signature signature;
  private final Map<String, List<Integer>> byName = new HashMap<>();
  private final Map<String, List<Integer>> byPlainName = new HashMap<>();
  private @Nullable Map<String, List<Match>> byLastWords;

  public ParameterNames(Signature signature) {
    this.signature = signature;
    for (int i = 0; i < signature.parameters().size(); i++) {
      add(byName, signature.parameterNames().get(i), i);
      add(byPlainName, plainName(i), i);
    }
  }

  /** The name to show: without the serial number that XLA appends, where that stays unique. */
  public String shortName(int position) {
    String plain = plainName(position);
    return matches(plain).equals(List.of(position))
        ? plain
        : signature.parameterNames().get(position);
  }

  public int position(String name) {
    List<Integer> matches = matches(name);
    if (matches.size() == 1) {
      return matches.getFirst();
    }
    if (matches.isEmpty()) {
      throw Refusals.invalid(
          "%s names no parameter; use a name in the signature %s, or arg0, arg1 and so on"
              .formatted(Refusals.quote(name), signature));
    }
    throw Refusals.invalid(
        "%s names more than one parameter, such as %s and %s; give it more of its path"
            .formatted(Refusals.quote(name), shortName(matches.get(0)), shortName(matches.get(1))));
  }

  /** Empty if the name finds no parameter, or several. */
  public OptionalInt find(String name) {
    List<Integer> matches = matches(name);
    return matches.size() == 1 ? OptionalInt.of(matches.getFirst()) : OptionalInt.empty();
  }

  /**
   * The keys of a checkpoint that the program has no use for, sorted: those that find nothing but
   * what a longer key finds. Refuses a checkpoint of which nothing is left.
   */
  public List<String> unusedAmong(Collection<String> keys) {
    Map<Integer, Integer> longestKey = new HashMap<>();
    keys.forEach(key -> find(key).ifPresent(it -> longestKey.merge(it, fullness(key), Math::max)));
    List<String> unused =
        keys.stream()
            .filter(
                key ->
                    matches(key).stream()
                        .allMatch(it -> longestKey.getOrDefault(it, 0) > fullness(key)))
            .sorted()
            .toList();
    if (!unused.isEmpty() && unused.size() == keys.size()) {
      boolean nameless =
          byPlainName.keySet().stream()
              .allMatch(name -> ArchiveNames.position(name.toLowerCase(Locale.ROOT)).isPresent());
      throw Refusals.invalid(
          "none of the weights, such as %s, names a parameter; %sthe signature is %s"
              .formatted(
                  Refusals.quote(unused.getFirst()), nameless ? HOW_TO_GET_NAMES : "", signature));
    }
    return unused;
  }

  private List<Integer> matches(String name) {
    List<Integer> exact = byName.getOrDefault(name, byPlainName.getOrDefault(name, List.of()));
    if (exact.size() == 1) {
      return exact;
    }
    List<Integer> loose = exact.isEmpty() ? loosely(name) : exact;
    int numbered = ArchiveNames.position(name).orElse(Integer.MAX_VALUE);
    // The key 2 is the third parameter before it is the end of some path.
    boolean named =
        loose.size() == 1
            && byWords(name).stream().anyMatch(it -> it.leftOut().isEmpty() || isArgument(it));
    return named || numbered >= signature.parameters().size() ? loose : List.of(numbered);
  }

  /** Of several, a key means the one that lies nearest to the top of the same argument. */
  private List<Integer> loosely(String name) {
    List<Match> all = byWords(name);
    String least =
        all.stream().map(Match::leftOut).min(Comparator.comparingInt(String::length)).orElse("");
    List<Match> best = all;
    if (all.stream().allMatch(it -> it.leftOut().startsWith(least))) {
      best = all.stream().filter(it -> it.leftOut().equals(least)).toList();
    } else if (all.stream().filter(this::isArgument).count() == 1) {
      best = all.stream().filter(this::isArgument).toList();
    }
    return best.stream().map(Match::position).distinct().toList();
  }

  private List<Match> byWords(String name) {
    if (byLastWords == null) {
      byLastWords = indexLastWords();
    }
    return byLastWords.getOrDefault(words(name), List.of());
  }

  private Map<String, List<Match>> indexLastWords() {
    Map<String, List<Match>> index = new HashMap<>();
    Map<String, Long> sharingFirstWord =
        signature.parameterNames().stream()
            .collect(groupingBy(ParameterNames::firstWord, counting()));
    for (int i = 0; i < signature.parameters().size(); i++) {
      String whole = words(plainName(i));
      for (String path : Set.copyOf(List.of(whole, WRAPPER.matcher(whole).replaceFirst("")))) {
        int start = 0;
        for (int count = 0; count <= MAX_WORDS_LEFT_OUT && start < path.length(); count++) {
          int end = path.indexOf(' ', start);
          if (start == 0 || end >= 0 || isPath(i, sharingFirstWord)) {
            add(index, path.substring(start), new Match(i, path.substring(0, start)));
          }
          start = end < 0 ? path.length() : end + 1;
        }
      }
    }
    return index;
  }

  /** Tells Equinox's {@code model_weight} from an input such as {@code attention_mask}. */
  private boolean isPath(int position, Map<String, Long> sharingFirstWord) {
    String name = plainName(position);
    return END_OF_ARGUMENT.matcher(name).find()
        || WRAPPER.matcher(words(name)).find()
        || sharingFirstWord.getOrDefault(firstWord(name), 0L) > 1;
  }

  /** Whether what is left out is the name of an argument, as far as punctuation shows. */
  private boolean isArgument(Match match) {
    String name = plainName(match.position());
    Matcher end = END_OF_ARGUMENT.matcher(name);
    return end.find() && match.leftOut().equals(words(name.substring(0, end.start())) + " ");
  }

  /** A key that is a parameter's own name, or its number, yields to no other. */
  private int fullness(String key) {
    return byName.containsKey(key)
            || byPlainName.containsKey(key)
            || ArchiveNames.position(key).isPresent()
        ? Integer.MAX_VALUE
        : words(key).length();
  }

  private String plainName(int position) {
    return SERIAL_NUMBER.matcher(signature.parameterNames().get(position)).replaceFirst("");
  }

  private static <T> void add(Map<String, List<T>> index, String spelling, T found) {
    index.computeIfAbsent(spelling, _ -> new ArrayList<>()).add(found);
  }

  private static String firstWord(String name) {
    return words(name).split(" ", 2)[0];
  }

  private static String words(String name) {
    return PUNCTUATION.matcher(name).replaceAll(" ").strip();
  }
}
