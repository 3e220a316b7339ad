package dev.millrace.fuzz;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.frontend.Program;
import dev.millrace.frontend.ProgramReader;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.text.HloParser;
import dev.millrace.hlo.text.HloPrinter;
import dev.millrace.hlo.text.ParseOptions;
import dev.millrace.hlo.verify.HloVerifier;
import dev.millrace.testing.ExportedPrograms;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Any artifact, jax.export file or proto is refused with a cause, or else is a valid module. */
public class BinaryProgramFuzzTest {
  private static final String READERS =
      Stream.of("bytecode.*", "jax.*", "proto.Proto*", "proto.Messages")
          .map(classes -> "dev.millrace.frontend." + classes)
          .collect(Collectors.joining(":"));

  @Test
  void survivesMutations(@TempDir Path scratch) throws Exception {
    List<byte[]> samples =
        Stream.of(
                "assorted-0.9.0.mlirbc",
                "assorted-1.17.0.mlirbc",
                "classifier.jax",
                "ordered.jax",
                "sharded.jax",
                "sharded.pb",
                "partitioned.pb")
            .map(ExportedPrograms::bytes)
            .toList();
    Fuzzer.run(BinaryProgramFuzzTest.class, READERS, samples, 1_000, scratch);
  }

  public static void fuzzerTestOneInput(byte[] input) {
    Program program = Program.of(input);
    if (program.format().isText()) {
      return;
    }
    HloModule module;
    try {
      module = ProgramReader.parse(program, ParseOptions.DEFAULTS).module();
    } catch (HloException refusal) {
      assertThat(refusal.getMessage()).isNotBlank();
      return;
    }
    // Whatever text could not have said, no other form may say.
    HloVerifier.verify(HloParser.parse(HloPrinter.print(module)));
  }
}
