package dev.millrace.compiler.fft;

import dev.millrace.compiler.fft.FftSite.LoopBody;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.scalar.Element;
import dev.millrace.compiler.scalar.Expression;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;

/** Complex numbers with their parts in two buffers, so that a vector holds parts of one kind. */
record Planes(TaskBuffer re, TaskBuffer im) {
  static Planes allocate(ElementType real, long count) {
    ArrayShape shape = ArrayShape.of(real, count);
    return new Planes(TaskBuffer.onDevice(shape), TaskBuffer.onDevice(shape));
  }

  Sample get(LoopBody loop, Index flat) {
    return new Sample(
        new Expression(loop.builder(), loop.load(re, flat).value()),
        new Expression(loop.builder(), loop.load(im, flat).value()));
  }

  void put(LoopBody loop, Index flat, Sample value) {
    loop.store(re, flat, Element.of(re.shape().type(), value.re().value()));
    loop.store(im, flat, Element.of(im.shape().type(), value.im().value()));
  }

  Lines.Source source(long length) {
    return (loop, at) -> get(loop, at.flat(length));
  }

  Lines.Sink sink(long length) {
    return (loop, at, value) -> put(loop, at.flat(length), value);
  }
}
