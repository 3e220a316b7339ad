package dev.millrace.frontend;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.lang.foreign.MemorySegment;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The forms in which frameworks write a program. */
public enum ProgramFormat {
  HLO_TEXT("HLO text"),
  STABLEHLO_TEXT("StableHLO text"),
  STABLEHLO_BYTECODE("a StableHLO artifact"),
  JAX_EXPORT("a jax.export file"),
  HLO_MODULE_PROTO("an HloModuleProto"),
  HLO_PROTO("an HloProto");

  /** How many bytes {@link #of} looks at. */
  public static final int START_BYTES = 1 << 16;

  /**
   * A FlatBuffer starts with the offset of its root, which follows the root's short field table.
   */
  private static final Pattern FLATBUFFER = Pattern.compile("(?s)[^\\x00]\\x00{3}");

  /** Field 1, a module's name, and then the tag of field 2 or 3: both are control characters. */
  private static final String MODULE =
      "(?:\\n[\\x80-\\xff]?[\\x01-\\x7f][^\\x00-\\x1f]*+)?[\\x12\\x1a]";

  private static final Pattern MODULE_PROTO = Pattern.compile(MODULE);
  private static final Pattern WRAPPED_MODULE_PROTO =
      Pattern.compile("\\n[\\x80-\\xff]{0,4}[\\x01-\\x7f](?=\\n)" + MODULE);

  /** The first line that only one of the two languages could have, perhaps in Python's quotes. */
  private static final Pattern TELLING_LINE =
      Pattern.compile(
          "(?m)^[ \\t]*+(?:b?['\"]{1,3})?(?:HloModule\\b|ENTRY\\b|(?<mlir>#\\w++ = \\w++[(<.]"
              + "|module(?: @| attributes\\b|\\s*+\\{(?!\\s*+(?:ROOT )?%?[\\w.-]++ = ))"
              + "|builtin\\.module\\b|func\\.func\\b))");

  private final String description;

  ProgramFormat(String description) {
    this.description = description;
  }

  /** Judges by the first bytes. What is nothing else is taken for HLO text. */
  public static ProgramFormat of(MemorySegment bytes) {
    MemorySegment head = bytes.asSlice(0, Math.min(bytes.byteSize(), START_BYTES));
    String start = new String(head.toArray(JAVA_BYTE), ISO_8859_1);
    if (start.startsWith("ML\u00efR")) {
      return STABLEHLO_BYTECODE;
    } else if (FLATBUFFER.matcher(start).lookingAt()) {
      return JAX_EXPORT;
    } else if (WRAPPED_MODULE_PROTO.matcher(start).lookingAt()) {
      return HLO_PROTO;
    } else if (MODULE_PROTO.matcher(start).lookingAt()) {
      return HLO_MODULE_PROTO;
    }
    Matcher line = TELLING_LINE.matcher(Program.decode(head));
    return line.find() && line.group("mlir") != null ? STABLEHLO_TEXT : HLO_TEXT;
  }

  public boolean isText() {
    return this == HLO_TEXT || this == STABLEHLO_TEXT;
  }

  @Override
  public String toString() {
    return description;
  }
}
