package dev.millrace.frontend.mlir.text;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.millrace.frontend.mlir.MlirOperation;
import dev.millrace.hlo.HloException;
import dev.millrace.tensor.Fault;
import java.io.ByteArrayOutputStream;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.function.Supplier;

/** A place in MLIR text, and the tokens there. Each method first skips blanks and comments. */
final class Cursor {
  static final char END = 0;

  private static final int LONGEST_QUOTE = 40;

  private final String text;
  private int offset;
  private int depth;
  // Lines are counted on from the last place that was asked for.
  private int counted;
  private int line = 1;
  private int lineStart;

  /** A line and a column, each from 1. */
  record Place(int line, int column) {}

  Cursor(String text) {
    this.text = text;
  }

  String text() {
    return text;
  }

  /** The offset of the next token. */
  int mark() {
    while (offset < text.length()) {
      char c = text.charAt(offset);
      if (c == '/' && text.startsWith("//", offset)) {
        int end = text.indexOf('\n', offset);
        offset = end < 0 ? text.length() : end;
      } else if (c == ' ' || c == '\n' || Character.isWhitespace(c) || Character.isSpaceChar(c)) {
        offset++;
      } else {
        break;
      }
    }
    return offset;
  }

  void seek(int newOffset) {
    offset = newOffset;
  }

  boolean atEnd() {
    return mark() == text.length();
  }

  char peek() {
    return at(mark());
  }

  /** The very next character, with nothing skipped. */
  char adjacent() {
    return at(offset);
  }

  boolean accept(char c) {
    if (peek() != c) {
      return false;
    }
    offset++;
    return true;
  }

  boolean accept(String symbol) {
    if (!text.startsWith(symbol, mark())) {
      return false;
    }
    offset += symbol.length();
    return true;
  }

  void expect(char c) {
    if (!accept(c)) {
      throw expected("'" + c + "'");
    }
  }

  void expect(String symbol) {
    if (!accept(symbol)) {
      throw expected("'" + symbol + "'");
    }
  }

  boolean acceptKeyword(String word) {
    return !isNamePart(at(mark() + word.length())) && accept(word);
  }

  void expectKeyword(String word) {
    if (!acceptKeyword(word)) {
      throw expected("'" + word + "'");
    }
  }

  boolean atName() {
    return isLetter(peek()) || peek() == '_';
  }

  /** A bare identifier, which may hold dots. */
  String name(String what) {
    if (!atName()) {
      throw expected(what);
    }
    int start = offset;
    while (isNamePart(adjacent())) {
      offset++;
    }
    return text.substring(start, offset);
  }

  String nameOrString(String what) {
    return peek() == '"' ? string() : name(what);
  }

  /** What follows a sigil such as {@code %}, {@code #} or {@code ^}. */
  String suffix(char sigil) {
    expect(sigil);
    int start = offset;
    while (isNamePart(adjacent()) || (adjacent() == '-' && at(offset + 1) != '>')) {
      offset++;
    }
    if (start == offset) {
      throw expected("a name after '" + sigil + "'");
    }
    return text.substring(start, offset);
  }

  String symbol() {
    expect('@');
    return nameOrString("the name of a symbol");
  }

  /** Skips a string, and gives the offset of its closing quote. */
  int skipString() {
    int start = mark();
    expect('"');
    while (adjacent() != '"') {
      if (offset >= text.length() || adjacent() == '\n') {
        throw error(Fault.HLO_SYNTAX, start, "this string is never closed");
      }
      offset += adjacent() == '\\' ? 2 : 1;
    }
    return offset++;
  }

  String string() {
    int start = mark() + 1;
    String written = text.substring(start, skipString());
    if (written.indexOf('\\') < 0) {
      return written;
    }
    // An escape is a byte, and several may make one character.
    byte[] bytes = written.getBytes(UTF_8);
    ByteArrayOutputStream plain = new ByteArrayOutputStream(bytes.length);
    int i = 0;
    while (i < bytes.length) {
      int b = bytes[i++];
      if (b == '\\') {
        b = bytes[i++];
        if (HexFormat.isHexDigit(b) && i < bytes.length && HexFormat.isHexDigit(bytes[i])) {
          b = HexFormat.fromHexDigit(b) << 4 | HexFormat.fromHexDigit(bytes[i++]);
        } else if (b == 'n' || b == 't') {
          b = b == 'n' ? '\n' : '\t';
        } else if (b != '"' && b != '\\') {
          throw error(Fault.HLO_SYNTAX, start - 1, "this string has an unknown escape");
        }
      }
      plain.write(b);
    }
    return plain.toString(UTF_8);
  }

  /** A decimal integer. It ends at the first other character, as sizes in {@code 0x4xf32} must. */
  long integer() {
    int start = mark();
    offset += adjacent() == '-' ? 1 : 0;
    while (isDigit(adjacent())) {
      offset++;
    }
    try {
      return Long.parseLong(text, start, offset, 10);
    } catch (NumberFormatException e) {
      offset = start;
      throw expected("an integer of 64 bits");
    }
  }

  /** The text of a number of any kind, or of {@code true} or {@code false}. */
  String numeral() {
    int start = mark();
    while (isNamePart(adjacent()) || adjacent() == '-' || adjacent() == '+') {
      offset++;
    }
    return text.substring(start, offset);
  }

  /** Items between brackets, with commas between them. */
  <T> List<T> list(char open, char close, Supplier<T> item) {
    List<T> items = new ArrayList<>();
    each(open, close, () -> items.add(item.get()));
    return items;
  }

  void each(char open, char close, Runnable item) {
    expect(open);
    descend();
    while (!accept(close)) {
      item.run();
      if (!accept(',') && peek() != close) {
        throw expected("',' or '" + close + "'");
      }
    }
    ascend();
  }

  /** Skips a bracket, and all up to the one that closes it. */
  void skipBrackets() {
    int start = mark();
    int open = 0;
    do {
      if (atEnd()) {
        throw error(Fault.HLO_SYNTAX, start, "this bracket is never closed");
      }
      if (peek() == '"') {
        skipString();
      } else if (!accept("->")) {
        char c = text.charAt(offset++);
        open += "<([{".indexOf(c) >= 0 ? 1 : ">)]}".indexOf(c) >= 0 ? -1 : 0;
      }
    } while (open > 0);
  }

  /** Called on the way into whatever may hold its own kind, so that the stack is bounded. */
  void descend() {
    if (++depth > MlirOperation.MAX_DEPTH) {
      throw error(
          Fault.TOO_LARGE, mark(), "the text nests more than " + MlirOperation.MAX_DEPTH + " deep");
    }
  }

  void ascend() {
    depth--;
  }

  Place place(int at) {
    if (at < counted) {
      counted = 0;
      line = 1;
      lineStart = 0;
    }
    for (int end; (end = text.indexOf('\n', counted, at)) >= 0; line++) {
      counted = end + 1;
      lineStart = counted;
    }
    counted = at;
    return new Place(line, at - lineStart + 1);
  }

  HloException expected(String what) {
    int start = mark();
    int end = start + 1;
    while (isNamePart(at(end)) && end - start < LONGEST_QUOTE) {
      end++;
    }
    String found = atEnd() ? "the text ends; is it cut off?" : "found " + quote(start, end);
    return error(Fault.HLO_SYNTAX, start, "expected " + what + ", but " + found);
  }

  HloException error(Fault fault, int at, String message) {
    Place place = place(Math.min(at, text.length()));
    return new HloException(fault, message, place.line(), place.column());
  }

  static String quote(String name) {
    return "'"
        + (name.length() > LONGEST_QUOTE ? name.substring(0, LONGEST_QUOTE) + "..." : name)
        + "'";
  }

  private String quote(int start, int end) {
    return quote(text.substring(start, end).replaceAll("\\p{C}", "?"));
  }

  private char at(int index) {
    return index < text.length() ? text.charAt(index) : END;
  }

  static boolean isDigit(char c) {
    return c >= '0' && c <= '9';
  }

  private static boolean isLetter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  }

  private static boolean isNamePart(char c) {
    return isLetter(c) || isDigit(c) || c == '_' || c == '.' || c == '$';
  }
}
