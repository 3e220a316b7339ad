package dev.millrace.engine;

import static dev.millrace.engine.Programs.echo;
import static dev.millrace.engine.Programs.filled;
import static dev.millrace.engine.Programs.s32;
import static java.time.Duration.ZERO;
import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.status.OutfeedPage;
import dev.millrace.tensor.Fault;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class OutfeedTest extends EngineFixture {
  private static final OptionalLong BARE = OptionalLong.empty();

  private Job emitting(long steps) {
    return invoke("cpu", echo("s32[]")).arguments(s32(steps)).infeed(s32(7), steps).submit();
  }

  private static List<Long> indices(OutfeedPage page) {
    return page.values().stream().map(OutfeedPage.Entry::index).toList();
  }

  private static List<Long> pollToTheEnd(Job job) {
    List<Long> got = new ArrayList<>();
    OutfeedPage page;
    do {
      page = job.poll(BARE, 7, LONG);
      got.addAll(indices(page));
    } while (!page.done());
    return got;
  }

  private static long followToTheEnd(Job job) {
    OutfeedPage page = job.follow(0, 10, LONG);
    while (!page.done()) {
      page = job.follow(page.next(), 10, LONG);
    }
    return page.next();
  }

  @Test
  void askingAgainGivesTheSameValuesUntilTheyAreAcknowledged() {
    Job job = emitting(5);
    job.join();

    OutfeedPage page = job.poll(OptionalLong.of(0), 3, ZERO);
    assertThat(indices(page)).containsExactly(0L, 1L, 2L);
    assertThat(page.done()).isFalse();
    assertThat(job.poll(OptionalLong.of(0), 3, ZERO)).isEqualTo(page);

    assertThat(job.poll(OptionalLong.of(page.next()), 3, ZERO).done()).isTrue();
    assertRefused(() -> job.poll(OptionalLong.of(2), 3, ZERO), Fault.GONE, "starts at 3");
    assertRefused(() -> job.poll(OptionalLong.of(6), 3, ZERO), Fault.INVALID_ARGUMENT, "and 5");
  }

  @Test
  void aPageThatIsGivenBackGoesToThePollThatWaitedForIt() {
    Job job = emitting(2);
    job.join();
    OutfeedPage lost = job.claim(1, ZERO);
    var next = inBackground(() -> job.poll(BARE, 1, ZERO));

    job.giveBack(lost);

    assertThat(indices(next.join())).containsExactly(0L);
    assertThat(indices(job.poll(BARE, 1, ZERO))).containsExactly(1L);
  }

  @Test
  void whatBarePollsWereGivenStaysReadableByIndex() {
    restartWith(Limit.OUTFEED_SIZE, 1000);
    Job job = emitting(100);

    assertThat(pollToTheEnd(job)).hasSize(100);

    assertThat(job.poll(OptionalLong.of(0), 100, ZERO).values()).hasSize(100);
    assertThat(job.poll(BARE, 100, ZERO).values()).isEmpty();
  }

  @Test
  void whatBarePollsWereGivenGoesOnlyWhenTheJobsBudgetNeedsTheRoom() {
    restartWith(Limit.OUTFEED_SIZE, 48 << 20);
    int size = 1 << 18;
    Job job =
        invoke("cpu", echo("s32[" + size + "]"))
            .arguments(s32(60))
            .infeed(filled(size, 3), 60)
            .submit();

    assertThat(pollToTheEnd(job)).hasSize(60);

    assertThat(engine.counters().jobs().outfeedBytes()).isLessThanOrEqualTo(48 << 20);
    assertRefused(() -> job.follow(12, 1, ZERO), Fault.GONE, "starts at 13");
  }

  @Test
  void eachValueGoesToOneOfManyBarePolls() {
    Job job = emitting(2000);

    var readers =
        IntStream.range(0, 8).mapToObj(_ -> inBackground(() -> pollToTheEnd(job))).toList();

    assertThat(readers.stream().flatMap(reader -> reader.join().stream()).sorted())
        .containsExactlyElementsOf(LongStream.range(0, 2000).boxed().toList());
  }

  @Test
  void theProgramWaitsWhileItsBudgetIsFull() {
    restartWith(Limit.OUTFEED_SIZE, 1000);
    Job job = emitting(100);

    awaitWaitingOn(job, 0, "outfeed 'sent'");

    assertThat(engine.counters().jobs().outfeedBytes()).isBetween(800L, 1000L);
    assertThat(drain(job).getFirst()).hasSize(100);
  }

  @Test
  void jobsThatNobodyReadsFillTheTotalButStopNoOther() {
    restartWith(Limit.OUTFEED_TOTAL_SIZE, 1 << 20);
    Job unread = emitting(-1);
    awaitWaitingOn(unread, 0, "outfeed");
    assertThat(engine.counters().jobs().outfeedBytes()).isLessThanOrEqualTo(1 << 20);

    assertThat(emitting(100).join().literal()).isEqualTo(s32(0));
  }

  @Test
  void aFollowerCanResumeBehindWhatItWasSentThoughTheJobsBudgetWasFull() {
    restartWith(Limit.OUTFEED_SIZE, 1000);
    Job job = emitting(100);

    assertThat(followToTheEnd(job)).isEqualTo(100);

    assertThat(indices(job.follow(0, 2, ZERO))).containsExactly(0L, 1L);
  }

  @Test
  void whatAFollowerWasSentGivesWayOnlyWhenItHasCaughtUpAndTheTotalIsFull() {
    restartWith(Limit.OUTFEED_TOTAL_SIZE, 1 << 20);
    Job job =
        invoke("cpu", echo("s32[25000]")).arguments(s32(30)).infeed(filled(25_000, 3), 30).submit();
    awaitWaitingOn(job, 0, "outfeed");

    job.follow(5, 1, ZERO);
    assertThat(job.await(Duration.ofMillis(200)).replicas().getFirst().outfeedSteps())
        .isLessThanOrEqualTo(11);
    assertThat(indices(job.follow(0, 1, ZERO))).containsExactly(0L);

    assertThat(followToTheEnd(job)).isEqualTo(30);
    assertRefused(() -> job.follow(0, 10, ZERO), Fault.GONE, "released");
  }

  @Test
  void whatWasFinishedStaysReadableAfterACancel() {
    restartWith(Limit.OUTFEED_SIZE, 1);
    Job job =
        invoke("cpu", echo("s32[100000]"))
            .arguments(s32(-1))
            .infeed(filled(100_000, 3), -1)
            .submit();
    eventually(() -> job.status().replicas().getFirst().infeedSteps() == 3);
    awaitWaitingOn(job, 0, "outfeed");

    long steps = job.cancel().replicas().getFirst().outfeedSteps();

    assertThat(steps).isBetween(2L, 3L);
    assertThat(drain(job).getFirst()).hasSize((int) steps).containsOnly(filled(100_000, 3));
  }

  @Test
  void aLoopThatACancelCutShortSendsNothing() {
    String hlo =
        Programs.ENDLESS.replace(
            "ROOT last = f32[] while(start), condition=more, body=turn",
            """
            last = f32[] while(start), condition=more, body=turn
            before = token[] after-all()
            ROOT sent = token[] outfeed(last, before), outfeed_shape=f32[]
            """);
    Gate started = new Gate();
    started.open();
    backend.beforeKernel = _ -> started.pass();
    Job job = invoke("cpu", hlo).arguments(Programs.f32(0)).submit();
    started.awaitReached();

    job.cancel();

    assertThat(drain(job)).containsExactly(List.of());
  }

  @Test
  void aLargeValueLeavesWhileTheProgramGoesOn() {
    Job job = invoke("cpu", echo("s32[100000]")).arguments(s32(2)).submit();
    awaitWaitingOn(job, 0, "infeed");
    Gate gate = new Gate();
    backend.beforeDownload = _ -> gate.pass();
    job.feed(filled(100_000, 1));
    gate.awaitReached();
    backend.beforeDownload = _ -> {};

    job.feed(filled(100_000, 2));
    eventually(() -> job.status().replicas().getFirst().infeedSteps() == 2);

    gate.open();
    assertThat(drain(job)).containsExactly(List.of(filled(100_000, 1), filled(100_000, 2)));
  }
}
