package dev.millrace.frontend.stablehlo;

import static dev.millrace.frontend.stablehlo.Checks.require;
import static dev.millrace.frontend.stablehlo.Checks.unsupported;
import static dev.millrace.hlo.build.Builder.sizesOf;

import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.Axes;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.Precision;
import dev.millrace.hlo.build.Builder;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** An {@code einsum} such as {@code ab,bc->ac}: sums, at most one dot, and a transpose. */
final class Einsum {
  private static final Pattern EQUATION =
      Pattern.compile("([a-zA-Z]{0,64})(?:,([a-zA-Z]{0,64}))?->([a-zA-Z]{0,64})");

  /** An array, and a letter for each of its dimensions. */
  private record Labelled(Instruction array, List<Integer> letters) {
    /** Sums over the dimensions whose letters are not needed. */
    Labelled keeping(List<Integer> needed, Builder b) {
      require(letters.size() == sizesOf(array).size(), "it needs a letter for each dimension");
      List<Integer> kept = letters.stream().filter(needed::contains).toList();
      List<Integer> summed = Axes.except(letters.size(), Axes.positionsIn(letters, kept));
      return summed.isEmpty() ? this : new Labelled(b.sum(array, summed), kept);
    }
  }

  private Einsum() {}

  static Instruction of(OpSite op, List<Instruction> operands) {
    Builder b = op.b();
    Matcher equation = EQUATION.matcher(op.fields().text("einsum_config").replace(" ", ""));
    if (!equation.matches() || (equation.group(2) == null) != (operands.size() == 1)) {
      throw unsupported("its equation must have the form ab,bc->ac");
    }
    List<Integer> wanted = letters(equation.group(3));
    Labelled value = new Labelled(operands.getFirst(), letters(equation.group(1)));
    if (operands.size() == 2) {
      Labelled right = new Labelled(operands.getLast(), letters(equation.group(2)));
      value =
          dot(
              op,
              value.keeping(Axes.join(wanted, right.letters()), b),
              right.keeping(Axes.join(wanted, value.letters()), b),
              wanted);
    }
    value = value.keeping(wanted, b);
    require(value.letters().containsAll(wanted), "its result has a letter that no operand has");
    return b.transpose(value.array(), Axes.positionsIn(value.letters(), wanted));
  }

  private static Labelled dot(OpSite op, Labelled left, Labelled right, List<Integer> wanted) {
    List<Integer> shared = left.letters().stream().filter(right.letters()::contains).toList();
    List<Integer> batch = shared.stream().filter(wanted::contains).toList();
    List<Integer> summed = without(shared, wanted);
    Attributes dot =
        new Attributes.Dot(
            Axes.positionsIn(left.letters(), batch),
            Axes.positionsIn(left.letters(), summed),
            Axes.positionsIn(right.letters(), batch),
            Axes.positionsIn(right.letters(), summed),
            Precision.DEFAULT);
    return new Labelled(
        ProductOps.product(op, Opcode.DOT, List.of(left.array(), right.array()), dot),
        Axes.join(batch, without(left.letters(), shared), without(right.letters(), shared)));
  }

  private static List<Integer> without(List<Integer> letters, List<Integer> others) {
    return letters.stream().filter(letter -> !others.contains(letter)).toList();
  }

  private static List<Integer> letters(String term) {
    if (term.chars().distinct().count() < term.length()) {
      throw unsupported("a term of its equation repeats a letter");
    }
    return term.chars().boxed().toList();
  }
}
