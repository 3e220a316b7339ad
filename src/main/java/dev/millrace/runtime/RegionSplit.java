package dev.millrace.runtime;

import dev.millrace.compiler.plan.Plan;
import dev.millrace.compiler.plan.Step;
import dev.millrace.runtime.profile.KernelProbe;
import java.util.ArrayList;
import java.util.List;

/**
 * A plan divided between the back end and the runtime. Each longest run of device-only steps
 * becomes a region, which is one launch, and the steps between them become actions of the host.
 */
final class RegionSplit {
  private final boolean kernelByKernel;
  private final List<Region> regions = new ArrayList<>();
  private final Action body;

  /** For a profile, {@code kernelByKernel} leaves the back end nothing but single kernels. */
  RegionSplit(Plan plan, boolean kernelByKernel) {
    this.kernelByKernel = kernelByKernel;
    body = block(plan.steps());
  }

  List<Region> regions() {
    return List.copyOf(regions);
  }

  Action body() {
    return body;
  }

  private Action block(List<Step> steps) {
    List<Action> actions = new ArrayList<>();
    int start = 0;
    while (start < steps.size()) {
      int end = start;
      while (!kernelByKernel && end < steps.size() && steps.get(end).isDeviceOnly()) {
        end++;
      }
      if (end > start) {
        int region = region(steps.subList(start, end));
        actions.add(frame -> frame.launch(region));
        start = end;
      } else {
        actions.add(onHost(steps.get(start++)));
      }
    }
    Action[] sequence = actions.toArray(Action[]::new);
    return frame -> {
      for (Action action : sequence) {
        action.run(frame);
      }
    };
  }

  private int region(List<Step> steps) {
    regions.add(new Region(steps));
    return regions.size() - 1;
  }

  private Action onHost(Step step) {
    return switch (step) {
      case Step.Launch launch -> {
        int region = region(List.of(launch));
        KernelProbe probe = new KernelProbe(launch);
        yield frame -> frame.launchTimed(region, probe);
      }
      case Step.Copy copy -> frame -> frame.copy(copy);
      case Step.Evaluate evaluate -> frame -> frame.evaluate(evaluate);
      case Step.Repeat repeat -> repeat(repeat);
      case Step.While loop -> loop(loop);
      case Step.Conditional conditional -> conditional(conditional);
      case Step.Infeed infeed -> frame -> frame.infeed(infeed);
      case Step.Outfeed outfeed -> frame -> frame.outfeed(outfeed);
      case Step.Collective collective -> {
        List<Action> folds = collective.blocks().stream().map(this::block).toList();
        yield frame -> frame.collective(collective, folds);
      }
    };
  }

  private Action repeat(Step.Repeat repeat) {
    Action turn = block(repeat.body());
    return frame -> {
      for (long i = 0; i < repeat.count(); i++) {
        frame.checkpoint();
        turn.run(frame);
      }
    };
  }

  private Action loop(Step.While loop) {
    Action condition = block(loop.condition());
    Action turn = block(loop.body());
    return frame -> {
      for (condition.run(frame); frame.isTrue(loop.predicate()); condition.run(frame)) {
        frame.checkpoint();
        turn.run(frame);
      }
    };
  }

  private Action conditional(Step.Conditional conditional) {
    List<Action> branches = conditional.branches().stream().map(this::block).toList();
    return frame -> {
      long index = frame.selector(conditional.selector());
      boolean inRange = index >= 0 && index < branches.size();
      (inRange ? branches.get((int) index) : branches.getLast()).run(frame);
    };
  }
}
