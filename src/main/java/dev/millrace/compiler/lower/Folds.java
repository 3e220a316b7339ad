package dev.millrace.compiler.lower;

import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.NodeValue;
import dev.millrace.compiler.lower.Accumulator.Term;
import dev.millrace.compiler.lower.FusedElements.PaddedIndex;
import dev.millrace.compiler.scalar.Element;
import dev.millrace.compiler.scalar.Elements;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.hlo.Attributes;
import dev.millrace.hlo.ConvolutionDimensions;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Opcode;
import dev.millrace.hlo.WindowDimension;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Instructions whose every element folds a box of terms: reduce, reduce-window, and the dots and
 * convolutions that no library kernel takes. Short folds are written out; others become a loop.
 */
final class Folds {
  private Folds() {}

  /** The number of terms in each element of the result. */
  static long length(Instruction fold) {
    return extents(fold).stream().reduce(1L, Math::multiplyExact);
  }

  static Element unroll(KernelBuilder kernel, Instruction fold, List<Index> at) {
    Accumulator accumulator = accumulator(fold);
    List<Element> initial = initial(kernel, fold);
    List<Element> start = accumulator.start(kernel.elements(), initial);
    List<Element> current = start;
    for (long step = 0; step < length(fold); step++) {
      Term term = term(kernel, fold, at, Index.of(step).unflatten(extents(fold)));
      current =
          accumulator.combine(
              kernel.body(), kernel.elements(), current, accumulator.prepare(kernel, term, start));
    }
    return kernel
        .elements()
        .convert(
            accumulator.finish(kernel.elements(), current, initial).getFirst(),
            fold.arrayShape().type());
  }

  static List<TaskBuffer> lower(Scope scope, Instruction fold) {
    List<TaskBuffer> outputs = fold.shape().leaves().stream().map(TaskBuffer::onDevice).toList();
    int rank = outputs.getFirst().shape().rank();
    List<Long> extents = new ArrayList<>(outputs.getFirst().shape().dimensions());
    extents.addAll(extents(fold));
    KernelBuilder kernel = new KernelBuilder(scope, fold);
    List<Element> initial = initial(kernel, fold);
    List<Element> results = initial;
    List<Index> at = Index.axes(extents.subList(0, rank));
    if (length(fold) > 0) {
      Accumulator accumulator = accumulator(fold);
      Term term = term(kernel, fold, at, Index.axes(extents).subList(rank, extents.size()));
      results =
          accumulator.finish(
              kernel.elements(),
              accumulator.reduce(kernel, accumulator.start(kernel.elements(), initial), term),
              initial);
    }
    for (int i = 0; i < outputs.size(); i++) {
      kernel.store(outputs.get(i), at, results.get(i));
    }
    scope.emit(kernel.loop(extents, rank));
    return outputs;
  }

  private static List<Long> extents(Instruction fold) {
    ArrayShape first = fold.operand(0).arrayShape();
    return switch (fold.attributes()) {
      case Attributes.Reduce reduce ->
          reduce.dimensions().stream().sorted().map(first::dimension).toList();
      case Attributes.ReduceWindow window ->
          window.window().stream().map(WindowDimension::size).toList();
      case Attributes.Dot dot -> dot.lhsContracting().stream().map(first::dimension).toList();
      case Attributes.Convolution convolution -> {
        List<Long> extents =
            new ArrayList<>(convolution.window().stream().map(WindowDimension::size).toList());
        extents.add(
            fold.operand(1).arrayShape().dimension(convolution.dimensions().kernelInputFeature()));
        yield extents;
      }
      default -> throw new IllegalArgumentException(fold + " is not a fold");
    };
  }

  private static Accumulator accumulator(Instruction fold) {
    return switch (fold.attributes()) {
      case Attributes.Reduce reduce ->
          Accumulator.of(reduce.reducer(), positionOperand(fold, reduce));
      case Attributes.ReduceWindow window -> Accumulator.of(window.reducer(), -1);
      default -> new Accumulator.Plain(List.of(Opcode.ADD));
    };
  }

  /** The operand of a reduce that counts along its one dimension, or -1. */
  private static int positionOperand(Instruction fold, Attributes.Reduce reduce) {
    for (int i = 0; i < fold.operands().size() / 2 && reduce.dimensions().size() == 1; i++) {
      Instruction operand = fold.operand(i);
      int dimension = reduce.dimensions().getFirst();
      if (operand.opcode() == Opcode.BROADCAST) {
        dimension = operand.attributes(Attributes.Dimensions.class).dimensions().indexOf(dimension);
        operand = operand.operand(0);
      }
      ElementType type = operand.arrayShape().type();
      if (operand.opcode() == Opcode.IOTA
          && operand.attributes(Attributes.Dimension.class).dimension() == dimension
          && type.isInteger()
          && type.wrap(length(fold)) == length(fold)) {
        return i;
      }
    }
    return -1;
  }

  private static List<Element> initial(KernelBuilder kernel, Instruction fold) {
    if (fold.opcode() == Opcode.DOT || fold.opcode() == Opcode.CONVOLUTION) {
      return List.of(kernel.elements().zero(productType(fold)));
    }
    List<Instruction> operands = fold.operands();
    return operands.subList(operands.size() / 2, operands.size()).stream()
        .map(kernel::readScalar)
        .toList();
  }

  private static ElementType productType(Instruction product) {
    return Accumulator.Plain.widen(product.arrayShape().type());
  }

  private static Term term(
      KernelBuilder kernel, Instruction fold, List<Index> at, List<Index> step) {
    NodeValue always = kernel.body().bool(true);
    return switch (fold.attributes()) {
      case Attributes.Reduce reduce -> {
        List<Integer> reduced = reduce.dimensions().stream().sorted().toList();
        yield new Term(
            always,
            inputs(
                kernel,
                fold,
                place(fold.operand(0), List.of(), List.of(), reduced, step, at.iterator())));
      }
      case Attributes.ReduceWindow window -> {
        PaddedIndex inner =
            slide(kernel, window.window(), fold.operand(0).arrayShape().dimensions(), at, step);
        yield new Term(inner.isInside(), inputs(kernel, fold, inner.coordinates()));
      }
      case Attributes.Dot dot -> {
        Iterator<Index> free = at.listIterator(dot.lhsBatch().size());
        List<Index> left =
            place(fold.operand(0), dot.lhsBatch(), at, dot.lhsContracting(), step, free);
        List<Index> right =
            place(fold.operand(1), dot.rhsBatch(), at, dot.rhsContracting(), step, free);
        yield product(kernel, fold, always, left, right);
      }
      default -> convolutionTerm(kernel, fold, at, step);
    };
  }

  private static Term convolutionTerm(
      KernelBuilder kernel, Instruction fold, List<Index> at, List<Index> step) {
    Attributes.Convolution convolution = fold.attributes(Attributes.Convolution.class);
    ConvolutionDimensions labels = convolution.dimensions();
    List<WindowDimension> window = convolution.window();
    List<Long> sizes =
        labels.inputSpatial().stream().map(fold.operand(0).arrayShape()::dimension).toList();
    PaddedIndex inner =
        slide(kernel, window, sizes, labels.outputSpatial().stream().map(at::get).toList(), step);
    Index feature = at.get(labels.outputFeature());
    long features = fold.arrayShape().dimension(labels.outputFeature());
    Index channel =
        feature
            .quotient(features / convolution.featureGroups())
            .times(extents(fold).getLast())
            .plus(step.getLast());
    Index batch =
        feature
            .quotient(features / convolution.batchGroups())
            .times(fold.arrayShape().dimension(labels.outputBatch()))
            .plus(at.get(labels.outputBatch()));
    List<Index> taps =
        IntStream.range(0, window.size())
            .mapToObj(
                d ->
                    window.get(d).reversed()
                        ? step.get(d).times(-1).plus(window.get(d).size() - 1)
                        : step.get(d))
            .toList();
    List<Index> left =
        place(
            fold.operand(0),
            labels.inputSpatial(),
            inner.coordinates(),
            List.of(labels.inputFeature()),
            List.of(channel),
            List.of(batch).iterator());
    List<Index> right =
        place(
            fold.operand(1),
            labels.kernelSpatial(),
            taps,
            List.of(labels.kernelInputFeature()),
            List.of(step.getLast()),
            List.of(feature).iterator());
    return product(kernel, fold, inner.isInside(), left, right);
  }

  private static PaddedIndex slide(
      KernelBuilder kernel,
      List<WindowDimension> window,
      List<Long> sizes,
      List<Index> at,
      List<Index> step) {
    PaddedIndex inner = new PaddedIndex(kernel.body());
    for (int d = 0; d < window.size(); d++) {
      WindowDimension w = window.get(d);
      inner.add(
          at.get(d).times(w.stride()).plus(step.get(d).times(w.windowDilation())).plus(-w.padLow()),
          w.baseDilation(),
          sizes.get(d));
    }
    return inner;
  }

  /** Outside the left operand lie zeros, which an infinite factor turns into NaN. */
  private static Term product(
      KernelBuilder kernel,
      Instruction fold,
      NodeValue inside,
      List<Index> left,
      List<Index> right) {
    Elements elements = kernel.elements();
    ElementType type = productType(fold);
    Element padded = elements.convert(kernel.read(fold.operand(0), left), type);
    List<Element> factors =
        List.of(
            elements.select(inside, padded, elements.zero(type)),
            elements.convert(kernel.read(fold.operand(1), right), type));
    return new Term(
        kernel.body().bool(true),
        List.of(elements.apply(Opcode.MULTIPLY, Attributes.None.NONE, type, factors)));
  }

  private static List<Element> inputs(KernelBuilder kernel, Instruction fold, List<Index> at) {
    List<Element> inputs = new ArrayList<>();
    for (Instruction operand : fold.operands().subList(0, fold.operands().size() / 2)) {
      inputs.add(kernel.read(operand, at));
    }
    return inputs;
  }

  /** An operand's coordinates: two named sets of dimensions, and the rest in order. */
  private static List<Index> place(
      Instruction operand,
      List<Integer> first,
      List<Index> firstAt,
      List<Integer> second,
      List<Index> secondAt,
      Iterator<Index> rest) {
    List<Index> coordinates = new ArrayList<>();
    for (int d = 0; d < operand.arrayShape().rank(); d++) {
      if (first.contains(d)) {
        coordinates.add(firstAt.get(first.indexOf(d)));
      } else {
        coordinates.add(second.contains(d) ? secondAt.get(second.indexOf(d)) : rest.next());
      }
    }
    return coordinates;
  }
}
