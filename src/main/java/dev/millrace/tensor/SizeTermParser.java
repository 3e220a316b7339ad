package dev.millrace.tensor;

import dev.millrace.tensor.SizeTerm.Binary;
import dev.millrace.tensor.SizeTerm.Fixed;
import dev.millrace.tensor.SizeTerm.Operator;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Map;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;

/** Reads a symbolic size as JAX prints it. */
final class SizeTermParser {
  /** This also bounds the depth of a term, so its walks may recurse. */
  private static final int MAX_LENGTH = 1000;

  private static final Pattern TOKEN = Pattern.compile("(?U)\\w++|\\S");
  private static final Pattern NUMBER = Pattern.compile("\\d{1,18}");
  private static final Pattern NAME = Pattern.compile("(?U)[\\w&&\\D]\\w*+");
  private static final Map<String, Operator> FUNCTIONS =
      Map.of(
          "floordiv", Operator.FLOORDIV,
          "mod", Operator.MOD,
          "max", Operator.MAX,
          "min", Operator.MIN);

  private final String text;
  private final Deque<String> tokens;

  private SizeTermParser(String text) {
    this.text = text;
    tokens = new ArrayDeque<>(TOKEN.matcher(text).results().map(MatchResult::group).toList());
  }

  static SizeTerm parse(String text) {
    if (text.length() > MAX_LENGTH) {
      throw new MillraceException(
          Fault.TOO_LARGE, "a symbolic size is longer than " + MAX_LENGTH + " characters");
    }
    SizeTermParser parser = new SizeTermParser(text);
    SizeTerm term = parser.sum();
    parser.require(parser.tokens.isEmpty());
    return term;
  }

  private SizeTerm sum() {
    SizeTerm sum = product();
    while (accept("+") || "-".equals(tokens.peek())) {
      sum = new Binary(Operator.ADD, sum, product());
    }
    return sum;
  }

  private SizeTerm product() {
    SizeTerm product =
        accept("-") ? new Binary(Operator.MULTIPLY, new Fixed(-1), power()) : power();
    while (accept("*")) {
      product = new Binary(Operator.MULTIPLY, product, power());
    }
    return product;
  }

  private SizeTerm power() {
    SizeTerm base = atom();
    return accept("^") ? new Binary(Operator.POWER, base, atom()) : base;
  }

  private SizeTerm atom() {
    if (accept("(")) {
      return closed(sum());
    }
    require(!tokens.isEmpty());
    String token = tokens.pop();
    if (NUMBER.matcher(token).matches()) {
      return new Fixed(Long.parseLong(token));
    }
    require(NAME.matcher(token).matches());
    if (!accept("(")) {
      return new SizeTerm.Variable(token);
    }
    SizeTerm first = sum();
    if (token.equals("non_negative")) {
      return closed(new Binary(Operator.MAX, first, new Fixed(0)));
    }
    require(FUNCTIONS.containsKey(token) && accept(","));
    return closed(new Binary(FUNCTIONS.getOrDefault(token, Operator.MAX), first, sum()));
  }

  private SizeTerm closed(SizeTerm term) {
    require(accept(")"));
    return term;
  }

  private boolean accept(String token) {
    return token.equals(tokens.peek()) && tokens.remove(token);
  }

  private void require(boolean condition) {
    if (!condition) {
      throw new MillraceException(Fault.HLO_SYNTAX, "'" + text + "' is not a symbolic size");
    }
  }
}
