package dev.millrace.backend.cuda.codegen;

import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.Convolution;
import dev.millrace.compiler.kernel.Gemm;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import dev.millrace.compiler.kernel.LoopAxes;
import dev.millrace.compiler.kernel.Node;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.kernel.Op;
import dev.millrace.compiler.kernel.Storage;
import dev.millrace.compiler.kernel.Store;
import dev.millrace.compiler.plan.Slot;
import dev.millrace.hlo.WindowDimension;
import java.util.ArrayList;
import java.util.List;

/**
 * A convolution as matrix products. A loop lays the input's windows out as the rows of a matrix, as
 * many as fit the workspace at a time, and cuBLAS multiplies those by the kernel.
 */
record Patches(Convolution convolution) {
  private static final long MAX_BYTES = 256 << 20;

  List<Command.Call> launch(ModuleSource module, List<Slot> slots) {
    long groups = convolution.groups();
    long depth = ThreadTiling.product(windowSizes()) * (convolution.inputFeatures() / groups);
    long features = convolution.outputFeatures();
    long rows = ThreadTiling.product(outputPlaces());
    long rowBytes = groups * depth * convolution.inputType().bytes();
    long chunk = Math.clamp(MAX_BYTES / rowBytes, 1, rows);
    Slot patches = module.scratch(chunk * rowBytes);
    Slot scratch = CublasForms.scratch(module, slots.get(2).bytes());
    List<Command.Call> calls = new ArrayList<>();
    for (long first = 0; first < rows; first += chunk) {
      long count = Math.min(chunk, rows - first);
      calls.addAll(LoopKernels.of(module, gather(first, count), List.of(slots.get(0), patches)));
      Gemm gemm =
          new Gemm(
              convolution.inputType(),
              convolution.right(),
              convolution.outputType(),
              List.of(new Gemm.Batch(groups, depth, features / groups, features / groups)),
              count,
              features / groups,
              depth,
              new Gemm.Strides(groups * depth, 1),
              new Gemm.Strides(features, 1),
              new Gemm.Strides(features, 1),
              convolution.precision(),
              0,
              false);
      Slot output =
          CublasForms.from(slots.get(2), first * features * convolution.outputType().bytes());
      calls.addAll(CublasForms.of(module, gemm, List.of(patches, slots.get(1), output), scratch));
    }
    return calls;
  }

  /** The loop over {@code [row, group, window..., feature]} that fills some rows. */
  private Loop gather(long firstRow, long rows) {
    Storage storage = Storage.of(convolution.inputType());
    long elements =
        convolution.inputFeatures() * (convolution.inputType().bytes() / storage.bytes());
    List<Long> extents = new ArrayList<>(List.of(rows, convolution.groups()));
    extents.addAll(windowSizes());
    extents.add(elements / convolution.groups());
    List<Index> axes = Index.axes(extents);
    List<Index> place = axes.getFirst().plus(firstRow).unflatten(outputPlaces());

    BodyBuilder body = new BodyBuilder();
    NodeValue inside = body.bool(true);
    Index source = place.getFirst();
    for (int d = 0; d < convolution.window().size(); d++) {
      WindowDimension window = convolution.window().get(d);
      long size = convolution.inputSizes().get(d);
      Index dilated =
          place
              .get(d + 1)
              .times(window.stride())
              .plus(axes.get(d + 2).times(window.windowDilation()))
              .plus(-window.padLow());
      Index position = dilated.quotient(window.baseDilation());
      Index hole = dilated.remainder(window.baseDilation());
      inside = body.apply(Op.AND, inside, body.add(new Node.InRange(position, size)));
      inside = body.apply(Op.AND, inside, body.add(new Node.InRange(hole, 1)));
      source = source.times(size).plus(position);
    }
    source = source.times(elements).plus(axes.get(1).times(extents.getLast())).plus(axes.getLast());
    long limit = convolution.batch() * ThreadTiling.product(convolution.inputSizes()) * elements;
    NodeValue loaded = body.add(new Node.Load(0, storage, source, limit));
    NodeValue value =
        body.apply(Op.SELECT, inside, loaded, body.add(new Node.Constant(loaded.type(), 0)));
    Store store = new Store(1, storage, Index.flatten(axes, extents), value);
    return LoopAxes.simplify(Loop.map(extents, body.build(), List.of(store)), 0);
  }

  private List<Long> windowSizes() {
    return convolution.window().stream().map(WindowDimension::size).toList();
  }

  private List<Long> outputPlaces() {
    List<Long> sizes = new ArrayList<>(List.of(convolution.batch()));
    sizes.addAll(convolution.outputSizes());
    return sizes;
  }
}
