package dev.millrace.hlo;

import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A custom call's configuration. Asking for an option that is missing or wrong throws {@link
 * MillraceException}.
 *
 * @param values each a {@link Long}, a {@link Boolean} or else a {@link String}
 * @param text the same as HLO writes it. A library's call keeps nested JSON here.
 */
public record CallOptions(Map<String, Object> values, String text) {
  /** Which singular vectors a decomposition is to give. */
  public enum SingularVectors {
    NONE,
    THIN,
    FULL
  }

  private static final Pattern ENTRY =
      Pattern.compile("[{,]\\s*+\"?(\\w++)\"?\\s*+[=:]\\s*+([-\\w.]++)");
  private static final Set<Object> UNSET = Set.of(false, 0L, "");
  private static final Pattern INTEGER = Pattern.compile("-?\\d{1,18}");

  public static CallOptions of(Map<String, ?> values) {
    return new CallOptions(
        Map.copyOf(values), values.isEmpty() ? "" : new TreeMap<>(values).toString());
  }

  /** Reads a dictionary such as {@code {uplo = 76 : ui8, lower = true}}, or one in JSON. */
  public static CallOptions parse(String text) {
    Map<String, Object> values = new HashMap<>();
    // That of XLA's own Eigh is a list that starts with this flag.
    if (text.startsWith("0,") || text.startsWith("1,")) {
      values.put("lower", text.startsWith("1"));
    }
    for (Matcher entry = ENTRY.matcher(text); entry.find(); ) {
      String value = entry.group(2);
      values.put(
          entry.group(1),
          switch (value) {
            case "true", "false" -> Boolean.valueOf(value);
            default -> INTEGER.matcher(value).matches() ? Long.valueOf(value) : value;
          });
    }
    return new CallOptions(Map.copyOf(values), text);
  }

  public static CallOptions of(Instruction call) {
    return call.attributes(Attributes.CustomCall.class).options();
  }

  /** Refuses any other option that is set, since it could change a value. */
  public void requireOnly(String... understood) {
    for (String name : new TreeSet<>(values.keySet())) {
      if (!List.of(understood).contains(name)
          && !name.equals("force_earliest_schedule")
          && !UNSET.contains(values.get(name))) {
        throw new MillraceException(Fault.UNSUPPORTED, notUnderstood(name));
      }
    }
  }

  public static String notUnderstood(String name) {
    String shown = name.substring(0, Math.min(name.length(), 60)).replaceAll("\\W", "?");
    return "its backend_config sets '" + shown + "', which is not understood";
  }

  public boolean has(String name) {
    return values.containsKey(name);
  }

  public long integer(String name) {
    return value(name, Long.class, "an integer");
  }

  public boolean flag(String name) {
    return value(name, Boolean.class, "true or false");
  }

  /** A flag that is false if it is left out. */
  public boolean isSet(String name) {
    return has(name) && flag(name);
  }

  /** One of LAPACK's option letters, which the text gives as a character code. */
  public char letter(String name, String allowed) {
    long code = integer(name);
    if (code < 'A' || code > 'Z' || allowed.indexOf((int) code) < 0) {
      throw wrong(name, "the code of one of the letters " + allowed);
    }
    return (char) code;
  }

  /** Whether the lower triangle is meant, in LAPACK's spelling or cuSOLVER's. */
  public boolean lower() {
    return has("lower") ? flag("lower") : letter("uplo", "LU") == 'L';
  }

  /** What LAPACK's letters ask of a triangular solve. */
  public Attributes.TriangularSolve triangularSolve() {
    return new Attributes.TriangularSolve(
        letter("side", "LR") == 'L',
        lower(),
        letter("diag", "NU") == 'U',
        switch (letter("trans_x", "NTC")) {
          case 'N' -> Attributes.TriangularSolve.Transpose.NO_TRANSPOSE;
          case 'T' -> Attributes.TriangularSolve.Transpose.TRANSPOSE;
          default -> Attributes.TriangularSolve.Transpose.ADJOINT;
        });
  }

  /** For the side {@code left} or {@code right}, in LAPACK's spelling or cuSOLVER's. */
  public boolean wantsEigenvectors(String side) {
    return has(side) ? flag(side) : letter("compute_" + side, "NV") == 'V';
  }

  /** In LAPACK's spelling or cuSOLVER's. */
  public SingularVectors singularVectors() {
    boolean lapack = !has("compute_uv");
    if (lapack ? letter("mode", "ASN") == 'N' : !flag("compute_uv")) {
      return SingularVectors.NONE;
    }
    boolean full = lapack ? letter("mode", "ASN") == 'A' : flag("full_matrices");
    return full ? SingularVectors.FULL : SingularVectors.THIN;
  }

  private <T> T value(String name, Class<T> kind, String expected) {
    Object value = values.get(name);
    if (value == null || !kind.isInstance(value)) {
      throw wrong(name, expected);
    }
    return kind.cast(value);
  }

  private static MillraceException wrong(String name, String expected) {
    return new MillraceException(
        Fault.HLO_INVALID, "its backend_config must give " + name + " as " + expected);
  }
}
