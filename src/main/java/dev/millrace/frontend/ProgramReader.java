package dev.millrace.frontend;

import dev.millrace.frontend.mlir.text.MlirParser;
import dev.millrace.frontend.stablehlo.StableHlo;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Origin;
import dev.millrace.hlo.build.Rewrite;
import dev.millrace.hlo.rewrite.Rewriter;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.hlo.text.HloParser;
import dev.millrace.hlo.text.ParseOptions;
import dev.millrace.hlo.verify.HloVerifier;
import dev.millrace.tensor.Fault;
import java.util.concurrent.atomic.AtomicInteger;

/** Reads a program of any form. Nothing leaves it unverified. */
public final class ProgramReader {
  private ProgramReader() {}

  public static HloModule read(Program program, ParseOptions options) {
    HloModule module =
        switch (program.format()) {
          case HLO_TEXT -> HloParser.parse(program.text(), options);
          case STABLEHLO_TEXT ->
              StableHlo.of(MlirParser.parse(program.text(), options), options).toHlo();
          case STABLEHLO_BYTECODE, JAX_EXPORT, HLO_MODULE_PROTO, HLO_PROTO ->
              throw new HloException(
                  Fault.HLO_SYNTAX,
                  "this is %s; export with jax.jit(f).lower(*args).as_text(dialect=\"hlo\")"
                      .formatted(program.format()),
                  0,
                  0);
        };
    HloVerifier.verify(module);
    return withCollectivesNumbered(IgnoredCallbacks.mark(module));
  }

  private static HloModule withCollectivesNumbered(HloModule module) {
    AtomicInteger count = new AtomicInteger();
    Rewrite numbering =
        (it, builder) -> {
          Origin at = it.origin();
          return at.collective() != 0
              ? null
              : builder
                  .named(
                      it.name(),
                      new Origin(at.line(), at.column(), at.annotations(), count.incrementAndGet()))
                  .make(it.opcode(), it.shape(), it.operands(), it.attributes());
        };
    return Rewriter.apply(
        module,
        new Rule("collective-numbering", numbering, op -> op.group() == Opcode.Group.COLLECTIVE));
  }
}
