package dev.millrace.frontend;

import dev.millrace.frontend.bytecode.BytecodeReader;
import dev.millrace.frontend.jax.JaxExport;
import dev.millrace.frontend.mlir.MlirOperation;
import dev.millrace.frontend.mlir.text.MlirParser;
import dev.millrace.frontend.proto.ProtoModuleReader;
import dev.millrace.frontend.stablehlo.Exported;
import dev.millrace.frontend.stablehlo.StableHlo;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Origin;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Draft;
import dev.millrace.hlo.build.Rewrite;
import dev.millrace.hlo.rewrite.Rewriter;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.hlo.text.HloParser;
import dev.millrace.hlo.text.ParseOptions;
import dev.millrace.hlo.verify.HloVerifier;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.Signature;
import dev.millrace.tensor.TupleShape;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;

/** Reads a program of any form. Nothing leaves it unverified. */
public final class ProgramReader {
  private ProgramReader() {}

  /** Reads a program whose sizes are all given. */
  public static HloModule read(Program program, ParseOptions options) {
    ParsedProgram parsed = parse(program, options);
    if (parsed.signature().isSymbolic()) {
      throw new HloException(
          Fault.UNSUPPORTED, "the sizes of " + parsed.signature() + " must be given here", 0, 0);
    }
    return parsed.module();
  }

  /** Reads any program. A fault of it is an {@link HloException}, even if it has no place. */
  public static ParsedProgram parse(Program program, ParseOptions options) {
    MemorySegment bytes = program.bytes();
    try {
      return switch (program.format()) {
        case HLO_TEXT -> of(HloParser.parse(program.text(), options));
        case STABLEHLO_TEXT -> of(MlirParser.parse(program.text(), options), options);
        case STABLEHLO_BYTECODE -> of(BytecodeReader.read(bytes, options), options);
        case JAX_EXPORT -> of(JaxExport.read(bytes, options));
        case HLO_MODULE_PROTO -> of(ProtoModuleReader.read(bytes, options));
        case HLO_PROTO -> of(ProtoModuleReader.read(ProtoModuleReader.unwrap(bytes), options));
      };
    } catch (HloException placed) {
      throw placed;
    } catch (MillraceException e) {
      throw new HloException(e.fault(), String.valueOf(e.getMessage()), 0, 0);
    }
  }

  private static ParsedProgram of(HloModule module) {
    return ParsedProgram.of(checked(module));
  }

  private static ParsedProgram of(MlirOperation module, ParseOptions options) {
    return of(StableHlo.of(module, options).withoutEffectTokens());
  }

  private static ParsedProgram of(Exported function) {
    Function<List<Shape>, HloModule> specializer = shapes -> checked(function.toHlo(shapes));
    List<Shape> parameters = function.parameterShapes();
    List<Shape> results = function.resultShapes();
    List<String> resultNames = ResultNames.of(function.resultNames(), results);
    if (parameters.stream().noneMatch(Shape::isSymbolic)) {
      HloModule module = specializer.apply(parameters);
      return ParsedProgram.of(module.signature().withResultNames(resultNames), module);
    }
    Shape result = results.size() == 1 ? results.getFirst() : new TupleShape(results);
    List<String> names = function.parameterNames();
    HloModule example =
        ExampleSizes.convert(
                new Signature(names, parameters, result, List.of(), List.of()), specializer)
            .orElseGet(() -> function.module(nothing()));
    Signature feeds = example.signature();
    return new ParsedProgram(
        new Signature(names, parameters, result, feeds.infeeds(), feeds.outfeeds(), resultNames),
        example,
        specializer);
  }

  private static Computation nothing() {
    Builder builder = new Builder(new Draft(), "unknown_sizes", Origin.NONE);
    return builder.draft().finish("main", builder.tuple(List.of()));
  }

  private static HloModule checked(HloModule module) {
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
