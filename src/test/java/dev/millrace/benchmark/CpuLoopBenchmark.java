package dev.millrace.benchmark;

import dev.millrace.backend.cpu.CodePath;
import dev.millrace.backend.cpu.CpuBackend;
import dev.millrace.backend.cpu.x86.Isa;
import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Invocation;
import dev.millrace.engine.TestEngines;
import dev.millrace.testing.LoopPrograms;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;

/**
 * Times each kind of loop on the widest instruction set with all cores, and gives every other way
 * to run it as a multiple of that. The ways take turns, and each figure is the best of its runs.
 * The arguments are the rows and the columns, by default 4096 and 1000.
 */
public final class CpuLoopBenchmark {
  private static final int ROUNDS = 3;
  private static final int REPEATS = 8;

  private record Way(String name, Engine engine) {
    Way(String name, CodePath path, int threads) {
      this(name, TestEngines.on(new CpuBackend(path, threads)).build());
    }
  }

  private CpuLoopBenchmark() {}

  public static void main(String[] arguments) {
    int rows = arguments.length > 0 ? Integer.parseInt(arguments[0]) : 4096;
    int columns = arguments.length > 1 ? Integer.parseInt(arguments[1]) : 1000;
    List<Way> ways = ways();
    System.out.printf("%-18s", "");
    ways.forEach(way -> System.out.printf("%12s", way.name()));
    for (LoopPrograms program : LoopPrograms.values()) {
      double[] millis = time(program.hlo(rows, columns), ways);
      System.out.printf("%n%-18s%9.2f ms", program.name().toLowerCase(Locale.ROOT), millis[0]);
      Arrays.stream(millis)
          .skip(1)
          .forEach(other -> System.out.printf("%11.1fx", other / millis[0]));
    }
    System.out.println();
    ways.forEach(way -> way.engine().close());
  }

  private static List<Way> ways() {
    int cores = Runtime.getRuntime().availableProcessors();
    List<Way> ways = new ArrayList<>();
    List<Isa> isas = Isa.available().reversed();
    isas.forEach(isa -> ways.add(new Way(isa.name(), new CodePath.Machine(isa), cores)));
    ways.add(new Way("portable", CodePath.Portable.fastest(), cores));
    ways.add(new Way("one thread", CodePath.fastest(), 1));
    return ways;
  }

  private static double[] time(String hlo, List<Way> ways) {
    double[] best = new double[ways.size()];
    Arrays.fill(best, Double.POSITIVE_INFINITY);
    for (int round = 0; round < ROUNDS; round++) {
      for (int i = 0; i < best.length; i++) {
        Engine engine = ways.get(i).engine();
        Invocation call = engine.invoke(engine.compile(hlo, CompileOptions.on("cpu")));
        List<Double> millis = call.randomArguments().repeat(REPEATS).run().executeMillis();
        best[i] = Math.min(best[i], Collections.min(millis));
      }
    }
    return best;
  }
}
