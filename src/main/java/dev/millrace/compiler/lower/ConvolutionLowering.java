package dev.millrace.compiler.lower;

import dev.millrace.compiler.kernel.Convolution;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.RightFactor;
import dev.millrace.compiler.kernel.Winograd;
import dev.millrace.compiler.plan.Target;
import dev.millrace.compiler.scalar.Element;
import dev.millrace.compiler.scalar.Expression;
import dev.millrace.compiler.task.Task;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.ConvolutionDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/** A convolution with its features last as a {@link Convolution}. */
record ConvolutionLowering(Instruction defined, Convolution convolution)
    implements ProductLowering {
  /** With fewer features in a group than this, a convolution is mostly elementwise work. */
  private static final int MIN_GROUP_FEATURES = 8;

  /** With fewer features, Winograd's transforms cost what its products save. */
  private static final int MIN_WINOGRAD_FEATURES = 32;

  /** Reading a weight from memory takes about as long as multiplying by it so often. */
  private static final int PRODUCTS_PER_READ = 20;

  private static final long MAX_WINOGRAD_FEATURES = 4096;

  static Optional<ProductLowering> of(Instruction product, ElementType input, Panels panels) {
    Attributes.Convolution attributes = product.attributes(Attributes.Convolution.class);
    if (!isCanonical(attributes) || product.operand(0).arrayShape().elementCount() == 0) {
      return Optional.empty();
    }
    List<Long> sizes = product.operand(0).arrayShape().dimensions();
    long features = product.arrayShape().dimensions().getLast();
    long groups = attributes.featureGroups();
    Optional<Target.Tiles> tiles = panels.target().tiles();
    boolean depthwise = tiles.isPresent() && groups == features && groups == sizes.getLast();
    if (groups > 1 && (depthwise ? features : features / groups) < MIN_GROUP_FEATURES) {
      return Optional.empty();
    }
    Instruction kernel = product.operand(1);
    long depth = kernel.arrayShape().elementCount() / features;
    RightFactor layout =
        panels
            .layout(ProductTypes.narrowest(kernel), input, features)
            .filter(
                it ->
                    groups == 1
                        && panels.pays(kernel, it.bytes(it.packedElements(depth, features))))
            .orElse(RightFactor.plain(input));
    boolean transformable =
        layout.isPacked()
            && layout.type() == ElementType.F32
            && attributes.precision().allowsTensorFloat32()
            && suitsWinograd(sizes.getLast(), tiles.orElseThrow())
            && suitsWinograd(features, tiles.orElseThrow());
    Convolution convolution =
        new Convolution(
            input,
            layout,
            product.arrayShape().type() == input ? input : Accumulator.Plain.widen(input),
            sizes.getFirst(),
            List.copyOf(sizes.subList(1, sizes.size() - 1)),
            sizes.getLast(),
            features,
            groups,
            attributes.window(),
            attributes.precision(),
            Optional.empty());
    return Optional.of(
        new ConvolutionLowering(
            product, transformable ? convolution.by(winograd(convolution)) : convolution));
  }

  private static boolean suitsWinograd(long features, Target.Tiles tiles) {
    return features >= MIN_WINOGRAD_FEATURES
        && features <= MAX_WINOGRAD_FEATURES
        && features % tiles.lanes() == 0;
  }

  /** The batch size plays no part, so that all of them share one transformed kernel. */
  private static Optional<Winograd> winograd(Convolution convolution) {
    if (!convolution.runsByLines()
        || !convolution.window().stream()
            .allMatch(
                w -> w.size() == Winograd.WINDOW && w.stride() == 1 && w.windowDilation() == 1)) {
      return Optional.empty();
    }
    List<Long> sizes = convolution.outputSizes();
    Optional<Winograd> best = Optional.empty();
    // The transforms must be paid for.
    double least = 0.8 * cost(sizes, 1, Winograd.WINDOW * Winograd.WINDOW);
    for (Winograd method : Winograd.values()) {
      double cost = cost(sizes, method.outputSide(), method.points());
      if (cost < least) {
        best = Optional.of(method);
        least = cost;
      }
    }
    return best;
  }

  /** The time for one pair of features, in multiplications. */
  private static double cost(List<Long> image, int tileSide, int weights) {
    long tiles = Math.ceilDiv(image.get(0), tileSide) * Math.ceilDiv(image.get(1), tileSide);
    return (double) weights * (double) Math.max(tiles, PRODUCTS_PER_READ);
  }

  @Override
  public List<Need> needs() {
    return List.of(need(0), need(1));
  }

  private Need need(int side) {
    Instruction operand = defined.operand(side);
    boolean packed = side == 1 && convolution.right().isPacked();
    return new Need(operand, !packed && operand.arrayShape().type() == convolution.inputType());
  }

  @Override
  public void lower(Scope scope) {
    ArrayShape shape = defined.arrayShape().withType(convolution.outputType());
    TaskBuffer sums = TaskBuffer.onDevice(shape);
    List<TaskBuffer> operands = new ArrayList<>();
    operands.add(plain(scope, need(0)));
    operands.add(convolution.right().isPacked() ? packed(scope) : plain(scope, need(1)));
    operands.add(sums);
    convolution.winograd().ifPresent(winograd -> operands.add(transformed(scope, winograd)));
    scope.emit(Task.Kernel.of(convolution, operands, List.of(sums), List.of(defined)));
    scope.define(
        defined,
        List.of(
            shape.type() == defined.arrayShape().type()
                ? sums
                : scope.map(
                    defined, defined.arrayShape(), (kernel, at) -> kernel.load(sums, shape, at))));
  }

  private TaskBuffer plain(Scope scope, Need need) {
    Instruction operand = need.value();
    return need.inPlace()
        ? scope.device(operand)
        : scope.map(
            defined,
            operand.arrayShape().withType(convolution.inputType()),
            (kernel, at) -> kernel.read(operand, at));
  }

  private TaskBuffer packed(Scope scope) {
    List<Long> sizes = defined.operand(1).arrayShape().dimensions();
    return Panels.pack(
        scope,
        defined,
        convolution.right(),
        List.of(1L, convolution.depth(), convolution.outputFeatures()),
        List.of(
            (kernel, _, row, column) -> {
              List<Index> at = new ArrayList<>(row.unflatten(sizes.subList(0, sizes.size() - 1)));
              at.add(column);
              return kernel.read(defined.operand(1), at);
            }));
  }

  /** Computed in f64, so that each element is rounded once. */
  private TaskBuffer transformed(Scope scope, Winograd winograd) {
    int taps = Winograd.WINDOW * Winograd.WINDOW;
    double[] weights = new double[winograd.points() * taps];
    for (int i = 0; i < weights.length; i++) {
      weights[i] =
          winograd.kernel(i / taps / winograd.side(), i % taps / Winograd.WINDOW)
              * winograd.kernel(i / taps % winograd.side(), i % Winograd.WINDOW);
    }
    ArrayShape shape = ArrayShape.of(ElementType.F64, winograd.points(), taps);
    TaskBuffer table = scope.constant(ArrayLiteral.ofDoubles(shape, weights));
    return Panels.pack(
        scope,
        defined,
        convolution.right(),
        List.of(
            (long) winograd.points(), convolution.inputFeatures(), convolution.outputFeatures()),
        List.of(
            (kernel, point, row, column) -> {
              Expression sum =
                  new Expression(kernel.body(), kernel.elements().zero(ElementType.F64).value());
              for (int tap = 0; tap < taps; tap++) {
                List<Index> at =
                    List.of(
                        Index.of(tap / Winograd.WINDOW),
                        Index.of(tap % Winograd.WINDOW),
                        row,
                        column);
                Element value =
                    kernel.elements().convert(kernel.read(defined.operand(1), at), ElementType.F64);
                Element weight = kernel.load(table, shape, List.of(point, Index.of(tap)));
                sum =
                    sum.plus(
                        new Expression(kernel.body(), value.value())
                            .times(new Expression(kernel.body(), weight.value())));
              }
              return Element.of(ElementType.F64, sum.value());
            }));
  }

  private static boolean isCanonical(Attributes.Convolution convolution) {
    int rank = convolution.window().size();
    List<Integer> image = IntStream.rangeClosed(1, rank).boxed().toList();
    List<Integer> taps = IntStream.range(0, rank).boxed().toList();
    return convolution.batchGroups() == 1
        && convolution.window().stream().noneMatch(WindowDimension::reversed)
        && convolution
            .dimensions()
            .equals(
                new ConvolutionDimensions(
                    0, rank + 1, image, rank, rank + 1, taps, 0, rank + 1, image));
  }
}
