package dev.millrace.frontend.mlir.text;

import dev.millrace.frontend.mlir.SourceLocation;
import java.util.HashMap;
import java.util.Map;

/** Reads {@code loc(...)}. */
final class LocationReader {
  private final Cursor in;
  private final Map<String, SourceLocation> aliases = new HashMap<>();
  private final Map<String, String> files = new HashMap<>();

  LocationReader(Cursor in) {
    this.in = in;
  }

  void define(String alias, SourceLocation location) {
    aliases.put(alias, location);
  }

  boolean atLocation() {
    return in.text().startsWith("loc(", in.mark());
  }

  SourceLocation optional() {
    if (!atLocation()) {
      return SourceLocation.UNKNOWN;
    }
    in.expect("loc");
    return parenthesized();
  }

  private SourceLocation parenthesized() {
    in.expect('(');
    in.descend();
    SourceLocation location = location();
    if (in.acceptKeyword("at")) {
      location = SourceLocation.callSite(location, location());
    }
    in.ascend();
    in.expect(')');
    return location;
  }

  private SourceLocation location() {
    if (in.peek() == '#') {
      // A module that was copied without the list of locations at its end still runs.
      return aliases.getOrDefault(in.suffix('#'), SourceLocation.UNKNOWN);
    }
    if (in.acceptKeyword("unknown")) {
      return SourceLocation.UNKNOWN;
    }
    if (in.acceptKeyword("callsite")) {
      return parenthesized();
    }
    if (in.acceptKeyword("fused")) {
      if (in.peek() == '<') {
        in.skipBrackets();
      }
      return SourceLocation.fused(in.list('[', ']', this::location));
    }
    if (in.peek() != '"') {
      throw in.expected("a location");
    }
    String name = in.string();
    if (in.accept(':')) {
      return SourceLocation.file(files.computeIfAbsent(name, first -> first), line());
    }
    return SourceLocation.named(name, in.peek() == '(' ? parenthesized() : SourceLocation.UNKNOWN);
  }

  /** The first line of {@code 3}, {@code 3:4}, {@code 3:4 to :9} or {@code 3:4 to 5:9}. */
  private int line() {
    long line = in.integer();
    if (in.accept(':')) {
      in.integer();
    }
    if (in.acceptKeyword("to")) {
      if (in.peek() != ':') {
        in.integer();
      }
      in.expect(':');
      in.integer();
    }
    return Math.clamp(line, 0, Integer.MAX_VALUE);
  }
}
