package dev.millrace.tensor.format;

import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.nio.file.AccessDeniedException;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Supplier;

/** The wording that all readers of outside input share. */
public final class Refusals {
  private static final int LONGEST_QUOTE = 80;
  private static final int LONGEST_NAME = 512;

  private Refusals() {}

  /** Input that is not in the format at all. */
  public static MillraceException unreadable(String message) {
    return new MillraceException(Fault.UNREADABLE, message);
  }

  /** A file that one cannot "read" or "write". */
  public static MillraceException cannot(String verb, Path file, Exception cause) {
    String reason =
        switch (cause) {
          case NoSuchFileException _ -> "no such file";
          case AccessDeniedException _ -> "permission denied";
          default -> String.valueOf(cause.getMessage());
        };
    return new MillraceException(
        Fault.UNREADABLE, "cannot " + verb + " " + file + ": " + reason, cause);
  }

  /** Input that can be read, but is wrong. */
  public static MillraceException invalid(String message) {
    return new MillraceException(Fault.INVALID_ARGUMENT, message);
  }

  /** A user's text, cut to a length that suits a message and kept on one line. */
  public static String quote(String text) {
    String shown = text.length() > LONGEST_QUOTE ? text.substring(0, LONGEST_QUOTE) + "..." : text;
    return '"' + shown.replaceAll("\\p{Cntrl}", " ") + '"';
  }

  /** Runs {@code action}, and puts {@code place} before the message of a refusal. */
  public static <T> T at(String place, Supplier<T> action) {
    try {
      return action.get();
    } catch (MillraceException e) {
      throw at(place, e);
    }
  }

  public static MillraceException at(String place, MillraceException refusal) {
    return new MillraceException(refusal.fault(), place + ": " + refusal.getMessage(), refusal);
  }

  /** A shape whose dimensions came from outside. */
  public static ArrayShape checkedShape(ElementType type, List<Long> dimensions) {
    checkRank(dimensions.size());
    return ArrayShape.of(type, dimensions);
  }

  /** Bounds a name that is kept as long as its value. */
  public static String checkName(String name) {
    if (name.length() > LONGEST_NAME) {
      throw invalid("the name " + quote(name) + " is longer than " + LONGEST_NAME + " characters");
    }
    return name;
  }

  static void checkRank(int rank) {
    if (rank > ShapeText.MAX_RANK) {
      throw invalid("an array has at most " + ShapeText.MAX_RANK + " dimensions");
    }
  }

  static void checkTupleDepth(int depth) {
    if (depth > ShapeText.MAX_TUPLE_DEPTH) {
      throw new MillraceException(
          Fault.TOO_LARGE, "tuples nest past the limit of " + ShapeText.MAX_TUPLE_DEPTH);
    }
  }
}
