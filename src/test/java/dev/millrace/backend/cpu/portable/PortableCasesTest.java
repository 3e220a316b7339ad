package dev.millrace.backend.cpu.portable;

import dev.millrace.backend.cpu.CodePath;
import dev.millrace.backend.cpu.CpuBackend;
import dev.millrace.differential.Differential;
import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.engine.TestEngines;
import dev.millrace.tensor.Literal;
import dev.millrace.testing.SharedCases;
import dev.millrace.testing.SharedCases.Case;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;

/** Whole modules, as a machine without machine code runs them. */
class PortableCasesTest {
  private static final Engine ENGINE =
      TestEngines.on(new CpuBackend(CodePath.Portable.ARRAYS, 2)).build();

  @AfterAll
  static void close() {
    ENGINE.close();
  }

  @Test
  void randomModulesAgreeWithTheReference() {
    Differential.seeds(60).forEach(Differential.of(ENGINE, "cpu", true)::check);
  }

  @TestFactory
  Stream<DynamicTest> outsideCasesPassWithAndWithoutPasses() {
    return SharedCases.tests(
        Case::isPlain,
        example -> {
          Literal[] arguments = example.arguments().getFirst().toArray(Literal[]::new);
          for (boolean passes : List.of(true, false)) {
            Executable executable =
                ENGINE.compile(example.hlo(), CompileOptions.on("cpu").withHloPasses(passes));
            example.assertResult(0, ENGINE.run(executable, arguments));
          }
        });
  }
}
