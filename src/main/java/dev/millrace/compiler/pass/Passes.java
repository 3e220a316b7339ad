package dev.millrace.compiler.pass;

import static dev.millrace.hlo.Opcode.BATCH_NORM_GRAD;
import static dev.millrace.hlo.Opcode.BATCH_NORM_INFERENCE;
import static dev.millrace.hlo.Opcode.BATCH_NORM_TRAINING;
import static dev.millrace.hlo.Opcode.BITCAST;
import static dev.millrace.hlo.Opcode.BROADCAST;
import static dev.millrace.hlo.Opcode.CHOLESKY;
import static dev.millrace.hlo.Opcode.CLAMP;
import static dev.millrace.hlo.Opcode.CONSTANT;
import static dev.millrace.hlo.Opcode.CONVOLUTION;
import static dev.millrace.hlo.Opcode.CUSTOM_CALL;
import static dev.millrace.hlo.Opcode.DOT;
import static dev.millrace.hlo.Opcode.FFT;
import static dev.millrace.hlo.Opcode.MAP;
import static dev.millrace.hlo.Opcode.RAGGED_DOT;
import static dev.millrace.hlo.Opcode.REDUCE_WINDOW;
import static dev.millrace.hlo.Opcode.RNG_BIT_GENERATOR;
import static dev.millrace.hlo.Opcode.SELECT;
import static dev.millrace.hlo.Opcode.SELECT_AND_SCATTER;
import static dev.millrace.hlo.Opcode.SORT;
import static dev.millrace.hlo.Opcode.TOPK;
import static dev.millrace.hlo.Opcode.TRIANGULAR_SOLVE;
import static dev.millrace.hlo.Opcode.WHILE;

import dev.millrace.compiler.pass.fft.FftExpansion;
import dev.millrace.compiler.pass.linalg.BlockedMatrixExpansion;
import dev.millrace.compiler.pass.linalg.SmallMatrixExpansion;
import dev.millrace.compiler.pass.loop.Growth;
import dev.millrace.compiler.pass.loop.InvariantHoisting;
import dev.millrace.compiler.pass.loop.LoopFlattening;
import dev.millrace.compiler.pass.loop.LoopStateReduction;
import dev.millrace.compiler.pass.loop.LoopStateSplitting;
import dev.millrace.compiler.pass.loop.LoopUnrolling;
import dev.millrace.compiler.pass.normalize.AsyncRemoval;
import dev.millrace.compiler.pass.normalize.BatchNormExpansion;
import dev.millrace.compiler.pass.normalize.BitcastExpansion;
import dev.millrace.compiler.pass.normalize.BroadcastNormalization;
import dev.millrace.compiler.pass.normalize.CollectiveNormalization;
import dev.millrace.compiler.pass.normalize.ConvolutionNormalization;
import dev.millrace.compiler.pass.normalize.EmptyArrayRemoval;
import dev.millrace.compiler.pass.normalize.IdentityRemoval;
import dev.millrace.compiler.pass.normalize.Inlining;
import dev.millrace.compiler.pass.normalize.LayoutRemoval;
import dev.millrace.compiler.pass.normalize.MapExpansion;
import dev.millrace.compiler.pass.normalize.ProductNormalization;
import dev.millrace.compiler.pass.normalize.RaggedDotExpansion;
import dev.millrace.compiler.pass.normalize.RandomBitsExpansion;
import dev.millrace.compiler.pass.normalize.SelectAndScatterExpansion;
import dev.millrace.compiler.pass.normalize.SortNormalization;
import dev.millrace.compiler.pass.normalize.TopKExpansion;
import dev.millrace.compiler.pass.normalize.TupleSplitting;
import dev.millrace.compiler.pass.simplify.BroadcastSinking;
import dev.millrace.compiler.pass.simplify.ComponentSplitting;
import dev.millrace.compiler.pass.simplify.ComputationMerging;
import dev.millrace.compiler.pass.simplify.ConditionalSimplification;
import dev.millrace.compiler.pass.simplify.ConstantFolding;
import dev.millrace.compiler.pass.simplify.ConvertSimplification;
import dev.millrace.compiler.pass.simplify.DotSimplification;
import dev.millrace.compiler.pass.simplify.ElementwiseSimplification;
import dev.millrace.compiler.pass.simplify.FloatSimplification;
import dev.millrace.compiler.pass.simplify.IndexingSimplification;
import dev.millrace.compiler.pass.simplify.IntegerSimplification;
import dev.millrace.compiler.pass.simplify.PowerSimplification;
import dev.millrace.compiler.pass.simplify.ReduceSimplification;
import dev.millrace.compiler.pass.simplify.ReshapeSimplification;
import dev.millrace.compiler.pass.simplify.ScanBlocking;
import dev.millrace.compiler.pass.simplify.SliceSimplification;
import dev.millrace.compiler.pass.simplify.TransposeSinking;
import dev.millrace.compiler.pass.simplify.UnitDimensionRemoval;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.rewrite.Rewriter;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.hlo.text.HloPrinter;
import java.util.List;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The order of the passes. */
public final class Passes {
  private static final Logger log = LoggerFactory.getLogger(Passes.class);

  private record Pass(String name, UnaryOperator<HloModule> transform) {
    static Pass of(String name, Rule rule) {
      return of(name, rule, _ -> true);
    }

    /** A pass that need not walk a computation in which none of these opcodes occurs. */
    static Pass of(String name, Rule rule, Opcode... rewritten) {
      return of(name, rule, Set.of(rewritten)::contains);
    }

    static Pass of(String name, Rule rule, Predicate<Opcode> rewritten) {
      return new Pass(name, module -> Rewriter.apply(module, rule, rewritten));
    }
  }

  /** Takes away layouts and calls, and leaves the arithmetic as it was written. */
  private static final List<Pass> FLATTENING =
      List.of(
          Pass.of("bitcast-expansion", BitcastExpansion::rewrite, BITCAST),
          Pass.of("layout-removal", LayoutRemoval::rewrite),
          Pass.of("async-removal", AsyncRemoval::rewrite, AsyncRemoval::concerns),
          new Pass("inlining", Inlining::run),
          Pass.of("tuple-splitting", TupleSplitting::rewrite, CONSTANT, SELECT),
          Pass.of("identity-removal", IdentityRemoval::rewrite, IdentityRemoval::concerns));

  /** Reduces HLO to the part that the lowering knows. A pass may build what later ones remove. */
  private static final List<Pass> NORMALIZATION =
      List.of(
          Pass.of("map-expansion", MapExpansion::rewrite, MAP),
          Pass.of(
              "batch-norm-expansion",
              BatchNormExpansion::rewrite,
              BATCH_NORM_GRAD,
              BATCH_NORM_INFERENCE,
              BATCH_NORM_TRAINING),
          Pass.of(
              "select-and-scatter-expansion",
              SelectAndScatterExpansion::rewrite,
              SELECT_AND_SCATTER),
          Pass.of(
              "random-bits-expansion",
              RandomBitsExpansion::rewrite,
              RNG_BIT_GENERATOR,
              CUSTOM_CALL),
          Pass.of("ragged-dot-expansion", RaggedDotExpansion::rewrite, RAGGED_DOT),
          Pass.of("product-normalization", ProductNormalization::rewrite, DOT, CONVOLUTION),
          Pass.of("top-k-expansion", TopKExpansion::rewrite, TOPK, CUSTOM_CALL),
          Pass.of("sort-normalization", SortNormalization::rewrite, SORT),
          Pass.of("convolution-normalization", ConvolutionNormalization::rewrite, CONVOLUTION),
          Pass.of(
              "collective-normalization",
              CollectiveNormalization::rewrite,
              opcode -> opcode.group() == Opcode.Group.COLLECTIVE),
          Pass.of(
              "broadcast-normalization", BroadcastNormalization::rewrite, BROADCAST, CLAMP, SELECT),
          Pass.of("empty-array-removal", EmptyArrayRemoval::rewrite));

  /** Long scans are blocked even in an unoptimized module: they are quadratic as written. */
  private static final List<Pass> CLEANUP =
      List.of(
          Pass.of(
              "barrier-removal", IdentityRemoval::rewriteWithBarriers, IdentityRemoval::concerns),
          Pass.of("scan-blocking", ScanBlocking::rewrite, REDUCE_WINDOW));

  private static final int MAX_ROUNDS = 8;

  private Passes() {}

  /** These are no optimizations: an algorithm decides where a NaN arises, so they always run. */
  private static List<Pass> algorithms() {
    return List.of(
        Pass.of("fft-expansion", new FftExpansion(), FFT),
        Pass.of(
            "blocked-matrix-expansion",
            new BlockedMatrixExpansion(),
            CHOLESKY,
            TRIANGULAR_SOLVE,
            CUSTOM_CALL));
  }

  /** Repeated until nothing changes, since each of these uncovers work for the others. */
  private static List<Pass> optimization(Growth growth) {
    return List.of(
        new Pass("computation-merging", ComputationMerging::run),
        new Pass(
            "simplification", module -> Rewriter.applyAndMerge(module, simplification(growth))),
        Pass.of(
            "small-matrix-expansion",
            new SmallMatrixExpansion(),
            CHOLESKY,
            TRIANGULAR_SOLVE,
            CUSTOM_CALL),
        new Pass("component-splitting", ComponentSplitting::run),
        Pass.of("loop-simplification", loopSimplification(growth), WHILE),
        new Pass("loop-state-reduction", module -> LoopStateReduction.run(module, growth)));
  }

  /** The rules for one loop, which share one walk. */
  private static Rule loopSimplification(Growth growth) {
    return Rule.firstOf(
        List.of(
            growth.limit(1, LoopFlattening::rewrite),
            growth.limit(LoopUnrolling.MAX_TRIPS, LoopUnrolling::rewrite),
            growth.limit(1, LoopStateSplitting::rewrite),
            growth.limit(1, InvariantHoisting::rewrite)));
  }

  /** The local rules, which share one walk. Of those that match, the first is taken. */
  private static Rule simplification(Growth growth) {
    return Rule.firstOf(
        List.of(
            IdentityRemoval::rewrite,
            ReshapeSimplification::rewrite,
            UnitDimensionRemoval::rewrite,
            BroadcastSinking::rewrite,
            SliceSimplification::rewrite,
            new ConstantFolding(),
            IndexingSimplification::rewrite,
            TransposeSinking::rewrite,
            ElementwiseSimplification::rewrite,
            FloatSimplification::rewrite,
            PowerSimplification::rewrite,
            IntegerSimplification::rewrite,
            ConvertSimplification::rewrite,
            DotSimplification::rewrite,
            ReduceSimplification::rewrite,
            ScanBlocking::rewrite,
            growth.limit(1, ConditionalSimplification::rewrite)));
  }

  /**
   * Normalizes a verified module and, if asked, optimizes it. At level TRACE it logs every stage.
   */
  public static HloModule run(HloModule module, boolean optimize) {
    return run(module, optimize, Passes::trace);
  }

  private static void trace(String pass, HloModule module) {
    if (log.isTraceEnabled()) {
      // Indented, so that no text of the module can pass for a line of the log.
      log.trace("After {}:\n{}", pass, HloPrinter.print(module).indent(4));
    }
  }

  /** The same, showing {@code observer} the name and output of each pass that changes something. */
  public static HloModule run(
      HloModule module, boolean optimize, BiConsumer<String, HloModule> observer) {
    HloModule current = run(NORMALIZATION, run(FLATTENING, module, observer), observer);
    current = run(algorithms(), current, observer);
    List<Pass> optimization = optimization(new Growth(current));
    for (int round = 0; optimize && round < MAX_ROUNDS; round++) {
      HloModule previous = current;
      current = run(optimization, previous, observer);
      if (current.equals(previous)) {
        break;
      }
    }
    return run(CLEANUP, current, observer);
  }

  public static HloModule flatten(HloModule module) {
    return run(FLATTENING, module, (_, _) -> {});
  }

  private static HloModule run(
      List<Pass> passes, HloModule module, BiConsumer<String, HloModule> observer) {
    HloModule current = module;
    for (Pass pass : passes) {
      HloModule next = pass.transform.apply(current);
      if (!next.equals(current)) {
        observer.accept(pass.name, next);
      }
      current = next;
    }
    return current;
  }
}
