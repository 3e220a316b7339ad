package dev.millrace.compiler.pass;

import dev.millrace.compiler.pass.linalg.BlockedMatrixExpansion;
import dev.millrace.compiler.pass.linalg.JacobiExpansion;
import dev.millrace.compiler.pass.linalg.SmallMatrixExpansion;
import dev.millrace.compiler.pass.loop.Growth;
import dev.millrace.compiler.pass.loop.InvariantHoisting;
import dev.millrace.compiler.pass.loop.LoopFlattening;
import dev.millrace.compiler.pass.loop.LoopStateReduction;
import dev.millrace.compiler.pass.loop.LoopStateSplitting;
import dev.millrace.compiler.pass.loop.LoopUnrolling;
import dev.millrace.compiler.pass.loop.PartialUnrolling;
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
import dev.millrace.compiler.pass.normalize.RealFftNormalization;
import dev.millrace.compiler.pass.normalize.SelectAndScatterExpansion;
import dev.millrace.compiler.pass.normalize.SortNormalization;
import dev.millrace.compiler.pass.normalize.TopKExpansion;
import dev.millrace.compiler.pass.normalize.TupleSplitting;
import dev.millrace.compiler.pass.simplify.BroadcastSinking;
import dev.millrace.compiler.pass.simplify.ComponentSplitting;
import dev.millrace.compiler.pass.simplify.ComputationMerging;
import dev.millrace.compiler.pass.simplify.ConcatenatedDot;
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
import dev.millrace.compiler.pass.simplify.RepeatedDot;
import dev.millrace.compiler.pass.simplify.ReshapeSimplification;
import dev.millrace.compiler.pass.simplify.ScanBlocking;
import dev.millrace.compiler.pass.simplify.SliceSimplification;
import dev.millrace.compiler.pass.simplify.TransposeSinking;
import dev.millrace.compiler.pass.simplify.UnitDimensionRemoval;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.rewrite.Rewriter;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.hlo.text.HloPrinter;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The order of the passes. */
public final class Passes {
  private static final Logger log = LoggerFactory.getLogger(Passes.class);

  private record Pass(String name, UnaryOperator<HloModule> transform) {
    static Pass of(Rule rule) {
      return new Pass(rule.name(), module -> Rewriter.apply(module, rule));
    }

    static List<Pass> each(Rule... rules) {
      return Stream.of(rules).map(Pass::of).toList();
    }
  }

  /** Takes away layouts and calls, and leaves the arithmetic as it was written. */
  private static final List<Pass> FLATTENING =
      List.of(
          Pass.of(BitcastExpansion.RULE),
          Pass.of(LayoutRemoval.RULE),
          Pass.of(AsyncRemoval.RULE),
          new Pass("inlining", Inlining::run),
          Pass.of(TupleSplitting.RULE),
          Pass.of(IdentityRemoval.RULE));

  /** Reduces HLO to the part that the lowering knows. A pass may build what later ones remove. */
  private static final List<Pass> NORMALIZATION =
      Pass.each(
          MapExpansion.RULE,
          BatchNormExpansion.RULE,
          SelectAndScatterExpansion.RULE,
          RandomBitsExpansion.RULE,
          RaggedDotExpansion.RULE,
          ProductNormalization.RULE,
          TopKExpansion.RULE,
          SortNormalization.RULE,
          ConvolutionNormalization.RULE,
          CollectiveNormalization.RULE,
          BroadcastNormalization.RULE,
          EmptyArrayRemoval.RULE);

  /** Long scans are blocked even in an unoptimized module: they are quadratic as written. */
  private static final List<Pass> CLEANUP =
      Pass.each(
          Rule.firstOf("barrier-removal", IdentityRemoval.BARRIERS, IdentityRemoval.RULE),
          ScanBlocking.RULE);

  private static final int MAX_ROUNDS = 8;

  private Passes() {}

  /** These are no optimizations: an algorithm decides where a NaN arises, so they always run. */
  private static List<Pass> algorithms() {
    return Pass.each(
        RealFftNormalization.RULE, JacobiExpansion.rule(), BlockedMatrixExpansion.rule());
  }

  /** Repeated until nothing changes, since each of these uncovers work for the others. */
  private static List<Pass> optimization(Growth growth) {
    return List.of(
        new Pass("computation-merging", ComputationMerging::run),
        new Pass(
            "simplification", module -> Rewriter.applyAndMerge(module, simplification(growth))),
        Pass.of(SmallMatrixExpansion.rule()),
        new Pass("component-splitting", ComponentSplitting::run),
        Pass.of(loopSimplification(growth)),
        new Pass("loop-state-reduction", module -> LoopStateReduction.run(module, growth)));
  }

  private static Rule loopSimplification(Growth growth) {
    return Rule.firstOf(
        "loop-simplification",
        growth.limit(1, LoopFlattening.RULE),
        growth.limit(LoopUnrolling.MAX_TRIPS, LoopUnrolling.RULE),
        growth.limit(1, LoopStateSplitting.RULE),
        growth.limit(1, InvariantHoisting.RULE));
  }

  private static Rule simplification(Growth growth) {
    return Rule.firstOf(
        "simplification",
        IdentityRemoval.RULE,
        IdentityRemoval.SAME_SHAPE,
        ReshapeSimplification.RULE,
        UnitDimensionRemoval.RULE,
        BroadcastSinking.RULE,
        SliceSimplification.RULE,
        ConstantFolding.rule(),
        IndexingSimplification.RULE,
        TransposeSinking.RULE,
        ElementwiseSimplification.RULE,
        FloatSimplification.RULE,
        PowerSimplification.RULE,
        IntegerSimplification.RULE,
        ConvertSimplification.RULE,
        RepeatedDot.RULE,
        ConcatenatedDot.RULE,
        DotSimplification.RULE,
        ReduceSimplification.RULE,
        ScanBlocking.RULE,
        growth.limit(1, ConditionalSimplification.RULE));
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
    return run(CLEANUP, optimize ? optimize(current, observer) : current, observer);
  }

  /**
   * Partial unrolling hides a loop's form from the other rules, so it waits until they are done.
   */
  private static HloModule optimize(HloModule module, BiConsumer<String, HloModule> observer) {
    Growth growth = new Growth(module);
    List<Pass> optimization = optimization(growth);
    HloModule simplified = repeat(optimization, module, observer);
    Rule unrolling = growth.limit(2 * PartialUnrolling.MAX_COPIES, PartialUnrolling.RULE);
    HloModule unrolled = run(Pass.each(unrolling), simplified, observer);
    return unrolled.equals(simplified) ? simplified : repeat(optimization, unrolled, observer);
  }

  private static HloModule repeat(
      List<Pass> passes, HloModule module, BiConsumer<String, HloModule> observer) {
    HloModule current = module;
    for (int round = 0; round < MAX_ROUNDS; round++) {
      HloModule previous = current;
      current = run(passes, previous, observer);
      if (current.equals(previous)) {
        break;
      }
    }
    return current;
  }

  /** The module in the few opcodes that lowering knows, before any algorithm is chosen. */
  public static HloModule normalize(HloModule module) {
    return run(NORMALIZATION, flatten(module), (_, _) -> {});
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
