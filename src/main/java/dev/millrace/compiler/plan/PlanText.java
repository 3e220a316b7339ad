package dev.millrace.compiler.plan;

import dev.millrace.compiler.kernel.OperationText;
import java.util.List;
import java.util.stream.Collectors;

/** Prints a plan for people to read. Nothing in it comes from the user's text. */
public final class PlanText {
  private PlanText() {}

  public static String of(Plan plan) {
    StringBuilder text = new StringBuilder();
    for (int number = 0; number < plan.allocations().size(); number++) {
      Allocation allocation = plan.allocations().get(number);
      String role =
          switch (allocation) {
            case Allocation.Argument argument ->
                "argument %d, leaf %d".formatted(argument.parameter(), argument.leaf());
            case Allocation.Constant constant -> "constant " + constant.value().shape();
            case Allocation.Prepared(Recipe.Weight weight) ->
                "weight %d, leaf %d".formatted(weight.number(), weight.leaf());
            case Allocation.Prepared prepared -> "prepared " + prepared.recipe().shape();
            case Allocation.Result result -> "result leaf " + result.leaf();
            case Allocation.Arena _ -> "arena";
          };
      text.append("@%d: %s, %d bytes\n".formatted(number, role, allocation.bytes()));
    }
    return text.append(of(plan.steps())).toString();
  }

  private static String of(List<Step> steps) {
    return steps.stream().map(PlanText::of).collect(Collectors.joining());
  }

  private static String of(Step step) {
    return switch (step) {
      case Step.Launch launch ->
          "launch " + launch.operands() + "\n" + OperationText.of(launch.operation()).indent(2);
      case Step.Copy copy -> "copy %s %s to %s\n".formatted(copy.shape(), copy.from(), copy.to());
      case Step.Evaluate evaluate ->
          "host %s = %s %s\n"
              .formatted(evaluate.results(), evaluate.instruction().opcode(), evaluate.operands());
      case Step.Repeat repeat -> "repeat " + repeat.count() + "\n" + of(repeat.body()).indent(2);
      case Step.While loop ->
          "while\n"
              + of(loop.condition()).indent(2)
              + "if "
              + loop.predicate()
              + " do\n"
              + of(loop.body()).indent(2);
      case Step.Conditional choice ->
          "switch "
              + choice.selector()
              + "\n"
              + choice.branches().stream()
                  .map(branch -> "case\n" + of(branch).indent(2))
                  .collect(Collectors.joining());
      case Step.Infeed infeed -> "infeed " + infeed.leaves() + "\n";
      case Step.Outfeed outfeed -> "outfeed " + outfeed.leaves() + "\n";
      case Step.Collective collective ->
          collective.transfers().stream()
              .map(t -> t.input() + " to " + t.output())
              .collect(Collectors.joining(", ", collective.instruction().opcode() + " ", "\n"));
    };
  }
}
