package dev.millrace.compiler.pass.normalize;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.HloModule;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Origin.CallSite;
import dev.millrace.hlo.build.Builder;
import dev.millrace.hlo.build.Draft;
import dev.millrace.hlo.rewrite.Rewriter;
import dev.millrace.hlo.text.OpMetadata;
import dev.millrace.tensor.Fault;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.UnaryOperator;

/**
 * Replaces calls and fusions by the instructions that they call, and drops dead code.
 *
 * <pre>
 * f { ROOT n = negate(p) }
 * y = call(x), to_apply=f      =>   y = negate(x)
 * </pre>
 *
 * <p>Only computations that remain are flattened, from the top down: flattening every level of a
 * deep chain of calls would take quadratic time.
 */
public final class Inlining {
  public static final long MAX_INSTRUCTIONS = 2_000_000;

  /** A call that is being copied. */
  private record Frame(
      Instruction call,
      CallSite site,
      Computation callee,
      List<Instruction> arguments,
      Iterator<Instruction> remaining,
      Map<Instruction, Instruction> copies) {
    Frame(Instruction call, CallSite site, Computation callee, List<Instruction> arguments) {
      this(call, site, callee, arguments, callee.instructions().iterator(), new HashMap<>());
    }

    Instruction copyOf(Instruction original) {
      return copies.getOrDefault(original, original);
    }
  }

  private Inlining() {}

  public static HloModule run(HloModule module) {
    List<Computation> computations = module.computations();
    Set<Computation> remaining = new HashSet<>(List.of(module.entry()));
    Set<Computation> called = new HashSet<>();
    Set<Computation> shared = new HashSet<>();
    for (Computation computation : computations) {
      for (Instruction instruction : computation.instructions()) {
        if (!isCall(instruction)) {
          remaining.addAll(instruction.attributes().computations());
        } else if (!called.add(calleeOf(instruction))) {
          shared.add(calleeOf(instruction));
        }
      }
    }
    checkSize(computations, remaining);
    return Rewriter.eachComputation(
        module,
        (computation, callees) ->
            remaining.contains(computation) ? flatten(computation, callees, shared) : computation);
  }

  private static void checkSize(List<Computation> computations, Set<Computation> remaining) {
    Map<Computation, Long> sizes = new HashMap<>();
    long total = 0;
    for (Computation computation : computations) {
      long size = 0;
      for (Instruction instruction : computation.instructions()) {
        size += 1 + (isCall(instruction) ? sizes.getOrDefault(calleeOf(instruction), 0L) : 0);
        if (isCall(instruction) && total + size > MAX_INSTRUCTIONS) {
          throw new HloException(
              Fault.TOO_LARGE,
              instruction,
              "with its calls inlined, the module has more than "
                  + MAX_INSTRUCTIONS
                  + " instructions; express the repetition as a while loop");
        }
      }
      sizes.put(computation, size);
      total += remaining.contains(computation) ? size : 0;
    }
  }

  private static Computation flatten(
      Computation computation, UnaryOperator<Computation> callees, Set<Computation> shared) {
    Draft draft = new Draft();
    Builder builder = new Builder(draft, computation.root());
    List<Instruction> parameters = computation.parameters().stream().map(draft::add).toList();
    Frame outermost = new Frame(computation.root(), CallSite.NONE, computation, parameters);
    Deque<Frame> callers = new ArrayDeque<>();
    Frame frame = outermost;
    while (frame.remaining.hasNext() || !callers.isEmpty()) {
      if (!frame.remaining.hasNext()) {
        callers.element().copies.put(frame.call, frame.copyOf(frame.callee.root()));
        frame = callers.pop();
        continue;
      }
      Instruction next = frame.remaining.next();
      if (isCall(next)) {
        callers.push(frame);
        CallSite site = site(next, frame.site, shared.contains(calleeOf(next)));
        frame =
            new Frame(
                next, site, calleeOf(next), next.operands().stream().map(frame::copyOf).toList());
      } else if (next.attributes() instanceof Attributes.Parameter(int number)) {
        frame.copies.put(next, frame.arguments.get(number));
      } else {
        Instruction current = next.withAttributes(next.attributes().mapComputations(callees));
        if (!frame.site.equals(CallSite.NONE)) {
          current = current.withOrigin(current.origin().calledFrom(frame.site));
        }
        frame.copies.put(next, builder.copy(current, frame.copies));
      }
    }
    return draft.finish(computation.name(), outermost.copyOf(computation.root()));
  }

  /** What is inside a fusion has its own whole metadata. */
  private static CallSite site(Instruction call, CallSite outer, boolean isShared) {
    List<String> own = call.origin().annotations();
    boolean saysMore =
        call.opcode() == Opcode.CALL
            && (outer.annotations().isEmpty() || !OpMetadata.in(own).sourceFile().isEmpty());
    return new CallSite(
        outer.line() == 0 && isShared ? call.origin().line() : outer.line(),
        saysMore ? own : outer.annotations());
  }

  private static boolean isCall(Instruction instruction) {
    return instruction.opcode() == Opcode.CALL || instruction.opcode() == Opcode.FUSION;
  }

  private static Computation calleeOf(Instruction call) {
    return call.attributes().computations().getFirst();
  }
}
