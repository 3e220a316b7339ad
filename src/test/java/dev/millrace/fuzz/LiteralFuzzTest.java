package dev.millrace.fuzz;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.server.TestService;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.format.LiteralFormat;
import dev.millrace.tensor.format.RandomLiterals;
import dev.millrace.tensor.format.ReadBudget;
import dev.millrace.tensor.format.Refusals;
import dev.millrace.tensor.format.ShapeText;
import dev.millrace.tensor.format.UncheckedValue;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Any bytes, in any format and for any use, are refused or give a value that can be written. */
public class LiteralFuzzTest {
  private static final List<Shape> USES =
      Stream.of("f16[2,2]", "s4[2]", "c64[]", "u64[<=3,2]", "(pred[1,2], (f64[2], token[]))")
          .map(ShapeText::parse)
          .toList();

  private static final ReadBudget BUDGET =
      bytes -> {
        if (bytes > 1 << 16) {
          throw Refusals.invalid("too large");
        }
      };

  @Test
  void survivesMutations(@TempDir Path scratch) throws Exception {
    List<byte[]> samples = new ArrayList<>();
    Stream.of(
            "big-fortran-complex.npy",
            "int4.npy",
            "version-3.npy",
            "deflated.npz",
            "pair.safetensors")
        .forEach(name -> samples.add(TestService.file(name)));
    Stream.of(
            "[[1e-7,\"NaN\"],[-Infinity,2049.0]]",
            "[[\"18446744073709551615\",1e3]]",
            "{\"base64\":\"/wc=\",\"shape\":\"s4[2]{0}\"}",
            "{\"shape\":\"(f4e2m1fn[])\",\"tuple\":[{\"data\":[1.25]}]}")
        .forEach(json -> samples.add(json.getBytes(UTF_8)));
    for (LiteralFormat format :
        List.of(LiteralFormat.JSON, LiteralFormat.NPZ, LiteralFormat.PROTO)) {
      USES.forEach(shape -> samples.add(write(format, new RandomLiterals(1).next(shape))));
    }
    Fuzzer.run(LiteralFuzzTest.class, samples, 10_000, scratch);
  }

  public static void fuzzerTestOneInput(byte[] input) throws IOException {
    for (LiteralFormat format : LiteralFormat.values()) {
      UncheckedValue draft;
      try {
        draft = format.read(new ByteArrayInputStream(input), null, BUDGET);
      } catch (MillraceException refusal) {
        continue;
      }
      finish(draft, null);
      for (Shape use : USES) {
        finish(draft, use);
      }
    }
  }

  private static void finish(UncheckedValue draft, Shape use) throws IOException {
    Literal literal;
    try {
      literal = draft.toLiteral(use);
    } catch (MillraceException refusal) {
      return;
    }
    assertThat(use == null || use.admits(literal.shape())).isTrue();
    assertThat(write(LiteralFormat.JSON, literal)).isNotEmpty();
    // The reader of raw bytes refuses any that are no value of their type.
    ByteArrayInputStream raw = new ByteArrayInputStream(write(LiteralFormat.RAW, literal));
    assertThat(LiteralFormat.RAW.read(raw, literal.shape(), ReadBudget.UNLIMITED).toLiteral(null))
        .isEqualTo(literal);
  }

  private static byte[] write(LiteralFormat format, Literal literal) {
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    try {
      format.write(literal, out);
    } catch (IOException e) {
      throw new AssertionError(e);
    }
    return out.toByteArray();
  }
}
