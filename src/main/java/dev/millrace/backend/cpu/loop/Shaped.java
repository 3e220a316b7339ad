package dev.millrace.backend.cpu.loop;

import dev.millrace.backend.cpu.x86.Isa;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.RowGroup;
import dev.millrace.compiler.kernel.Scatter;
import java.util.List;

/**
 * An operation as routines that run one after another.
 *
 * @param isPerThread whether each thread needs temporaries of its own
 */
record Shaped(List<? extends ShapedWork> routines, Temporaries temporaries, boolean isPerThread) {
  static Shaped of(Loop loop, Isa isa) {
    Temporaries partials = temporariesAfter(loop);
    return new Shaped(
        ReductionSplit.stages(Preparation.prepare(loop), isa, 0, partials), partials, false);
  }

  static Shaped of(RowGroup group, Isa isa) {
    Temporaries rows = new Temporaries(group.firstTemporary());
    return new Shaped(List.of(RowRoutine.of(group, isa, rows)), rows, true);
  }

  static Shaped of(Scatter scatter, Isa isa, int threads) {
    ScatterForm form = ScatterForm.of(scatter);
    Temporaries staged = temporariesAfter(form.loop());
    return new Shaped(ScatterRoutine.stages(form, isa, threads, staged), staged, false);
  }

  private static Temporaries temporariesAfter(Loop loop) {
    return new Temporaries(
        MemoryAccess.all(loop).stream().mapToInt(MemoryAccess::operand).max().orElse(-1) + 1);
  }

  double nanos() {
    return routines.stream().mapToDouble(ShapedWork::nanos).sum();
  }
}
