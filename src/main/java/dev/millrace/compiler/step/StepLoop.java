package dev.millrace.compiler.step;

import static dev.millrace.hlo.Attributes.None.NONE;

import dev.millrace.compiler.dynamic.StaticModule;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.analysis.WhileLoop;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Draft;
import dev.millrace.hlo.rewrite.Rewriter;
import dev.millrace.hlo.rewrite.Rule;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.TokenShape;
import dev.millrace.tensor.TupleShape;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.function.BiFunction;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/**
 * The one outermost {@code while} that holds all of a module's feeds. Between two of its steps, its
 * variables are all that there is to know about a run, so a job can stop and go on there.
 *
 * <p>A <em>boundary</em> is an outfeed of those variables at the head of the body. It keeps them
 * whole through every optimization, and copies nothing unless the runtime wants a checkpoint.
 */
public final class StepLoop {
  /** A module's loop, or else why it has none. */
  public record Search(Optional<StepLoop> found, String obstacle) {
    private static Search none(String obstacle) {
      return new Search(Optional.empty(), obstacle);
    }
  }

  private final HloModule module;
  private final Instruction loop;
  private final Computation condition;
  private final Computation body;
  private final OptionalInt feedLoopState;

  private StepLoop(HloModule module, Instruction loop, OptionalInt feedLoopState) {
    this.module = module;
    this.loop = loop;
    this.feedLoopState = feedLoopState;
    condition = loop.attributes(Attributes.While.class).condition();
    body = loop.attributes(Attributes.While.class).body();
  }

  public static Search in(HloModule module) {
    if (!module.entry().uses(StepLoop::isFeed)) {
      return Search.none("the module has no infeed or outfeed");
    }
    HloModule flat = withFeedingCallsInlined(module);
    List<Instruction> feeding =
        flat.entry().instructions().stream().filter(it -> uses(it, StepLoop::isFeed)).toList();
    for (Instruction it : feeding) {
      if (it.opcode() != Opcode.WHILE) {
        return Search.none("the feed in '" + it.name() + "' lies outside any outermost while");
      }
    }
    return feeding.size() > 1
        ? Search.none("the module's feeds lie in " + feeding.size() + " outermost loops")
        : new StepLoop(flat, feeding.getFirst(), OptionalInt.empty()).checked();
  }

  /** The loop that {@link FeedLoopWrapping} has built. Only the step's own state is saved. */
  public static Search inFeedLoop(HloModule wrapped, int stateCount, boolean endless) {
    if (!FeedLoopWrapping.isFeedLoop(wrapped)) {
      return Search.none("it is a variant of a feed loop");
    }
    if (!endless && !wrapped.entry().uses(StepLoop::isFeed)) {
      return Search.none("with nothing to feed or read, all its steps run as one piece");
    }
    Instruction loop = wrapped.instructions(Opcode.WHILE::equals).toList().getLast();
    return new StepLoop(wrapped, loop, OptionalInt.of(stateCount)).checked();
  }

  /** A module without its boundaries, as a user could run it. */
  public static HloModule withoutBoundaries(HloModule marked) {
    return Rewriter.apply(
        marked,
        Rule.of(
            "boundary-removal",
            (it, _) -> it.attributes() instanceof Attributes.Boundary ? it.operand(1) : null,
            Opcode.OUTFEED));
  }

  /** The module with its boundaries. */
  public HloModule marked() {
    return withLoop(
        new Draft(),
        (builder, it) -> {
          Instruction ended =
              builder.add(it.withAttributes(new Attributes.While(condition, markedBody())));
          // A feed loop's result is its last state already.
          if (feedLoopState.isEmpty()) {
            mark(builder, ended, Attributes.Boundary.END);
          }
          return ended;
        });
  }

  /**
   * The module with one more parameter, a saved state that the loop starts from. Variables that
   * never change are computed as at first, so that both modules compile to the same arithmetic.
   */
  public HloModule resuming() {
    Draft draft = new Draft();
    Instruction saved =
        new Builder(draft, loop).parameter(module.entry().parameters().size(), stateShape());
    return withLoop(
        draft,
        (builder, it) -> {
          List<Instruction> variables = new ArrayList<>(builder.unpack(it.operand(0)));
          IntStream.range(0, variables.size())
              .filter(this::changes)
              .forEach(i -> variables.set(i, builder.element(saved, i)));
          return builder.add(it.withOperands(List.of(builder.pack(loop.shape(), variables))));
        });
  }

  /** Whether replicas meet within a step, so that their states make sense only at the same one. */
  public boolean couplesReplicas() {
    return uses(loop, opcode -> opcode.group() == Opcode.Group.COLLECTIVE);
  }

  /** The infeed with which every step begins. Waiting for it is waiting at a boundary. */
  public Optional<Instruction> leadingInfeed() {
    return leadingInfeed(body);
  }

  private static Optional<Instruction> leadingInfeed(Computation computation) {
    return computation.instructions().stream()
        .filter(Instruction::hasEffect)
        .findFirst()
        .flatMap(
            first ->
                first.attributes() instanceof Attributes.Call(Computation callee)
                    ? leadingInfeed(callee)
                    : Optional.of(first).filter(it -> it.opcode() == Opcode.INFEED));
  }

  private Search checked() {
    if (condition.uses(opcode -> opcode.group() == Opcode.Group.EFFECT)) {
      return Search.none("the condition of '" + loop.name() + "' feeds or draws random numbers");
    }
    if (module.entry().uses(Opcode.SEND::equals)) {
      return Search.none("a value of the module's send may be on its way between two steps");
    }
    return StaticModule.of(module).isPresent()
        ? Search.none("the module has dynamic sizes")
        : new Search(Optional.of(this), "");
  }

  private Shape stateShape() {
    return loop.shape() instanceof TupleShape ? loop.shape() : TupleShape.of(loop.shape());
  }

  private boolean changes(int variable) {
    return body.root().opcode() != Opcode.TUPLE
        || WhileLoop.variableReadBy(body.root().operand(variable)) != variable;
  }

  private HloModule withLoop(Draft draft, BiFunction<Builder, Instruction, Instruction> replace) {
    return module.withEntry(
        Rewriter.rebuild(
            module.entry(),
            UnaryOperator.identity(),
            draft,
            (original, current) ->
                original.equals(loop)
                    ? replace.apply(new Builder(draft, loop), current)
                    : draft.add(current)));
  }

  private Computation markedBody() {
    Draft draft = new Draft();
    Instruction variables = draft.add(body.parameters().getFirst());
    mark(new Builder(draft, loop), variables, Attributes.Boundary.STEP);
    body.instructions().stream().filter(it -> !it.equals(variables)).forEach(draft::add);
    return draft.finish(body.name(), body.root());
  }

  private void mark(Builder builder, Instruction variables, Attributes.Boundary boundary) {
    List<Instruction> state = builder.unpack(variables);
    if (feedLoopState.isPresent()) {
      state =
          state.subList(FeedLoopWrapping.STATE, FeedLoopWrapping.STATE + feedLoopState.getAsInt());
    }
    Instruction token = builder.make(Opcode.AFTER_ALL, TokenShape.INSTANCE, List.of(), NONE);
    builder.make(Opcode.OUTFEED, token.shape(), List.of(builder.tuple(state), token), boundary);
  }

  private static HloModule withFeedingCallsInlined(HloModule module) {
    Draft draft = new Draft();
    Computation entry =
        Rewriter.rebuild(
            module.entry(),
            UnaryOperator.identity(),
            draft,
            (_, it) ->
                it.attributes() instanceof Attributes.Call(Computation callee)
                        && callee.uses(StepLoop::isFeed)
                    ? new Builder(draft, it).inline(callee, it.operands())
                    : draft.add(it));
    return entry.equals(module.entry()) ? module : withFeedingCallsInlined(module.withEntry(entry));
  }

  private static boolean uses(Instruction instruction, Predicate<Opcode> wanted) {
    return wanted.test(instruction.opcode())
        || instruction.attributes().computations().stream().anyMatch(it -> it.uses(wanted));
  }

  private static boolean isFeed(Opcode opcode) {
    return opcode == Opcode.INFEED || opcode == Opcode.OUTFEED;
  }
}
