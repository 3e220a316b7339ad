package dev.millrace.runtime;

import dev.millrace.compiler.plan.Allocation;
import dev.millrace.compiler.plan.Plan;
import dev.millrace.compiler.plan.Recipe;
import dev.millrace.compiler.plan.Step;
import dev.millrace.device.Arguments;
import dev.millrace.device.DeviceArray;
import dev.millrace.device.DeviceBuffer;
import dev.millrace.device.DeviceContext;
import dev.millrace.device.DeviceValue;
import dev.millrace.device.Holdings;
import dev.millrace.device.Input;
import dev.millrace.device.Kernel;
import dev.millrace.device.Permit;
import dev.millrace.device.SharedDevice;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.TupleLiteral;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A plan with the code that a back end generated for it. The code, and the constants on each
 * device, stay loaded between executions, and are never freed while an instance is open.
 */
public final class PlanRunner implements ModuleRunner {
  private final Backend backend;
  private final Plan plan;
  private final boolean kernelByKernel;
  private final PreparedValues sharedConstants;
  private final PreparedValues.Order fromConstants;
  private final PreparedValues.Order fromWeights;
  private final boolean[] readsWeights;
  private final BitSet readRegisters;
  private final Map<SharedDevice, List<Kernel>> kernels = new HashMap<>();
  private final Map<SharedDevice, Constants> constants = new HashMap<>();
  private @Nullable Code code;
  private volatile long peakBytes;
  private int instances;
  private boolean retired;

  private record Code(RegionSplit schedule, GeneratedCode program) {}

  private record Constants(DeviceValue value, Permit count, Permit shared) {
    void free() {
      shared.close();
      count.close();
      value.close();
    }
  }

  private record Loaded(Code code, List<Kernel> kernels, List<DeviceArray> constants) {}

  private record Bound(Frame frame, Action body, DeviceValue result, Holdings held)
      implements Instance {
    @Override
    public void run() {
      frame.run(body);
    }

    @Override
    public void close() {
      held.close();
    }
  }

  /** The same plan and code on one version's weights. */
  private record OnWeights(PlanRunner runner, PreparedValues weights) implements ModuleRunner {
    @Override
    public long peakBytes() {
      return runner.peakBytes();
    }

    @Override
    public Instance bind(Replica replica, List<DeviceValue> arguments) {
      return runner.bind(replica, arguments, weights);
    }
  }

  private PlanRunner(Backend backend, Plan plan, PreparedValues constants, boolean kernelByKernel) {
    this.backend = backend;
    this.plan = plan;
    this.kernelByKernel = kernelByKernel;
    sharedConstants = constants;
    readRegisters = plan.readRegisters();
    readsWeights = new boolean[plan.allocations().size()];
    List<Recipe> ofConstants = new ArrayList<>();
    List<Recipe> ofWeights = new ArrayList<>();
    for (int i = 0; i < readsWeights.length; i++) {
      if (plan.allocations().get(i) instanceof Allocation.Prepared(Recipe recipe)) {
        readsWeights[i] = recipe.readsWeights();
        (readsWeights[i] ? ofWeights : ofConstants).add(recipe);
      }
    }
    fromConstants = new PreparedValues.Order(ofConstants);
    fromWeights = new PreparedValues.Order(ofWeights);
    peakBytes = plan.peakBytes() + largestOnHost(plan);
  }

  /** Generates the code now. Plans of one program share its large {@code constants}. */
  public static PlanRunner generate(Backend backend, Plan plan, PreparedValues constants) {
    PlanRunner runner = new PlanRunner(backend, plan, constants, false);
    runner.loadCode();
    return runner;
  }

  /** Launches and times each kernel alone. Its code is generated when it is first bound. */
  public static PlanRunner kernelByKernel(Backend backend, Plan plan, PreparedValues constants) {
    return new PlanRunner(backend, plan, constants, true);
  }

  /** The back end's code for a plan, as text. */
  public static String code(Backend backend, Plan plan) {
    return backend.code(new RegionSplit(plan, false).regions());
  }

  @Override
  public long peakBytes() {
    return peakBytes;
  }

  /** For a plan that was compiled with weights. This runner still owns the code. */
  public ModuleRunner on(PreparedValues weights) {
    return new OnWeights(this, weights);
  }

  /** Makes what the plan needs of some weights, which the caller is using. */
  public List<DeviceArray> prepare(PreparedValues weights, DeviceContext context) {
    return weights.get(fromWeights, context);
  }

  @Override
  public Instance bind(Replica replica, List<DeviceValue> arguments) {
    return bind(replica, arguments, sharedConstants);
  }

  private Instance bind(Replica replica, List<DeviceValue> arguments, PreparedValues weights) {
    SharedDevice device = replica.context().device();
    return Holdings.allOrNone(
        held -> {
          held.add(enter());
          held.add(weights.use());
          Loaded loaded = load(replica.context());
          Iterator<DeviceArray> nextOfWeights = prepare(weights, replica.context()).iterator();
          Iterator<DeviceArray> nextOfConstants =
              sharedConstants.get(fromConstants, replica.context()).iterator();
          DeviceValue result = held.add(device.allocate(plan.module().entry().root().shape()));
          Iterator<DeviceArray> nextConstant = loaded.constants().iterator();
          List<DeviceBuffer> buffers = new ArrayList<>();
          for (Allocation allocation : plan.allocations()) {
            buffers.add(
                switch (allocation) {
                  case Allocation.Argument it ->
                      arguments.get(it.parameter()).leaves().get(it.leaf()).buffer();
                  case Allocation.Constant _ -> nextConstant.next().buffer();
                  case Allocation.Prepared _ ->
                      (readsWeights[buffers.size()] ? nextOfWeights : nextOfConstants)
                          .next()
                          .buffer();
                  case Allocation.Result it -> result.leaves().get(it.leaf()).buffer();
                  case Allocation.Arena it -> held.add(device.device().allocate(it.bytes()));
                });
          }
          long workspaceBytes = loaded.code().program().workspaceBytes();
          DeviceBuffer workspace = held.add(device.device().allocate(workspaceBytes));
          Arguments memory = new Arguments(buffers, workspace, replica.cancelFlag());
          Frame frame =
              new Frame(
                  replica,
                  loaded.kernels(),
                  memory,
                  plan.registerCount(),
                  readRegisters,
                  () -> backend.solver(device.device()));
          DeviceValue logical = new DeviceValue(result.shape().withoutLayout(), result.leaves());
          return new Bound(frame, loaded.code().schedule().body(), logical, held);
        });
  }

  @Override
  public synchronized void trim() {
    if (instances == 0) {
      constants.values().forEach(Constants::free);
      constants.clear();
    }
  }

  @Override
  public synchronized void retire() {
    retired = true;
    unloadIfUnwanted();
  }

  private synchronized Permit enter() {
    instances++;
    return this::leave;
  }

  private synchronized void leave() {
    instances--;
    unloadIfUnwanted();
  }

  private void unloadIfUnwanted() {
    if (retired && instances == 0 && code != null) {
      trim();
      kernels.clear();
      code.program().close();
      code = null;
    }
  }

  private synchronized Code loadCode() {
    if (code == null) {
      RegionSplit schedule = new RegionSplit(plan, kernelByKernel);
      GeneratedCode program = backend.compile(schedule.regions());
      code = new Code(schedule, program);
      peakBytes = plan.peakBytes() + largestOnHost(plan) + program.workspaceBytes();
    }
    return code;
  }

  private synchronized Loaded load(DeviceContext context) {
    Code loaded = loadCode();
    SharedDevice device = context.device();
    return new Loaded(
        loaded,
        kernels.computeIfAbsent(device, _ -> loaded.program().load(device.device())),
        constants.computeIfAbsent(device, _ -> uploadConstants(context)).value().leaves());
  }

  private Constants uploadConstants(DeviceContext context) {
    List<Literal> arrays = new ArrayList<>();
    for (Allocation allocation : plan.allocations()) {
      if (allocation instanceof Allocation.Constant constant) {
        arrays.add(constant.value());
      }
    }
    try (var _ = context.device().awaitTransfer()) {
      DeviceValue value = Input.of(new TupleLiteral(arrays)).placeOn(context);
      return new Constants(
          value, context.device().countAsConstants(value.paddedBytes()), sharedConstants.use());
    }
  }

  /** What the host computes is not in the plan's allocations, but must not escape the limit. */
  private static long largestOnHost(Plan plan) {
    return plan.allSteps().stream()
        .filter(Step.Evaluate.class::isInstance)
        .map(step -> ((Step.Evaluate) step).instruction().shape().leaves())
        .mapToLong(leaves -> leaves.stream().mapToLong(ArrayShape::byteSize).sum())
        .max()
        .orElse(0);
  }
}
