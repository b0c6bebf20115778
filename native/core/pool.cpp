#include "core/pool.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <functional>
#include <utility>

namespace pixfeed {

void Worker::spent(Activity activity) {
  const auto before = since_;
  restart_clock();
  nanoseconds[activity] += std::chrono::nanoseconds(since_ - before).count();
}

const std::vector<Fault>& Job::faults() const {
  require(done(), "the job is still running");
  return faults_;
}

bool Job::run_task(size_t index, Worker& worker) noexcept {
  worker.restart_clock();
  try {
    run(index, worker);
  } catch (const Error& error) {
    faults_[index] = error.fault;
  } catch (const std::bad_alloc&) {
    faults_[index].kind = "memory";  // with no text, which would take memory too
  } catch (const std::exception& error) {
    faults_[index] = {"system", std::string("met a fault in pixfeed itself: ") + error.what(), "Please report it"};
  }
  return unfinished_.fetch_sub(1, std::memory_order_acq_rel) == 1;
}

struct Pool::State {
  std::mutex mutex;
  std::condition_variable work_arrived, event_happened;
  std::deque<std::shared_ptr<Job>> queue;
  size_t next_task = 0;  // of the job at the front
  std::vector<std::shared_ptr<Job>> discarded;
  uint64_t events = 0;
  std::vector<const Job*> awaited;
  size_t running = 0;
  bool closing = false;
  std::array<int64_t, kActivities> nanoseconds{};

  bool awaited_done() const { return std::all_of(awaited.begin(), awaited.end(), std::mem_fn(&Job::done)); }
};

Pool::Pool(int threads) : threads_(new Threads{std::make_shared<State>(), {}}), process_(getpid()) {
  require(threads > 0 && threads <= 4096, "the number of threads is out of range");
  try {
    std::lock_guard lock(threads_->state->mutex);
    for (int i = 0; i < threads; ++i) {
      threads_->workers.emplace_back(work, threads_->state);
      ++threads_->state->running;
    }
  } catch (...) {
    close();
    throw;
  }
}

void Pool::work(std::shared_ptr<State> state) {
  // Ctrl-C belongs to the caller's thread, and a file size limit should fail a write, not the process.
  sigset_t blocked;
  sigemptyset(&blocked);
  for (int signal : {SIGINT, SIGTERM, SIGALRM, SIGXFSZ}) sigaddset(&blocked, signal);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
#ifdef __linux__
  pthread_setname_np(pthread_self(), "pixfeed");
#endif
  Worker worker;
  std::unique_lock lock(state->mutex);
  while (true) {
    state->work_arrived.wait(lock, [&] { return state->closing || !state->queue.empty(); });
    if (state->closing) break;
    std::shared_ptr<Job> job = state->queue.front();
    const size_t task = state->next_task++;
    if (state->next_task == job->size()) {
      state->queue.pop_front();
      state->next_task = 0;
    }
    auto discarded = std::exchange(state->discarded, {});
    lock.unlock();
    discarded.clear();
    const bool finished = job->run_task(task, worker);
    job.reset();
    lock.lock();
    for (int i = 0; i < kActivities; ++i) state->nanoseconds[i] += worker.nanoseconds[i];
    worker.nanoseconds = {};
    state->events += finished;
    if (finished && state->awaited_done()) {
      lock.unlock();
      state->event_happened.notify_all();
      lock.lock();
    }
  }
  --state->running;
  state->event_happened.notify_all();
}

Pool::State& Pool::state() const {
  require(threads_ && process_ == getpid(), "the pool belongs to another process");
  return *threads_->state;
}

void Pool::submit(std::shared_ptr<Job> job) {
  if (job->done()) return;
  State& shared = state();
  {
    std::lock_guard lock(shared.mutex);
    require(!shared.closing, "the pool is closed");
    shared.queue.push_back(std::move(job));
  }
  shared.work_arrived.notify_all();
}

uint64_t Pool::wait(uint64_t seen, double seconds, std::vector<const Job*> only) {
  State& shared = state();
  std::unique_lock lock(shared.mutex);
  const bool any = only.empty();
  shared.awaited = std::move(only);
  shared.event_happened.wait_for(lock, std::chrono::duration<double>(seconds),
                                 [&] { return any ? shared.events != seen : shared.awaited_done(); });
  shared.awaited.clear();
  return shared.events;
}

void Pool::discard(std::shared_ptr<Job> job) {
  State& shared = state();
  std::lock_guard lock(shared.mutex);
  if (!shared.closing) shared.discarded.push_back(std::move(job));
}

void Pool::notify() {
  State& shared = state();
  std::lock_guard lock(shared.mutex);
  ++shared.events;
  shared.event_happened.notify_all();
}

std::array<double, kActivities> Pool::seconds() const {
  State& shared = state();
  std::lock_guard lock(shared.mutex);
  std::array<double, kActivities> result;
  for (int i = 0; i < kActivities; ++i) result[i] = shared.nanoseconds[i] * 1e-9;
  return result;
}

void Pool::close() {
  if (process_ != getpid()) {
    // A forked child has none of the threads, and their locks may be held for ever.
    static_cast<void>(threads_.release());
    return;
  }
  State& shared = state();
  std::deque<std::shared_ptr<Job>> dropped;
  std::vector<std::shared_ptr<Job>> discarded;
  std::vector<std::thread> threads;
  std::unique_lock lock(shared.mutex);
  if (shared.closing) return;
  shared.closing = true;
  dropped.swap(shared.queue);
  discarded.swap(shared.discarded);
  threads.swap(threads_->workers);
  shared.work_arrived.notify_all();
  const bool ended =
      shared.event_happened.wait_for(lock, std::chrono::milliseconds(250), [&] { return shared.running == 0; });
  lock.unlock();
  for (std::thread& thread : threads) ended ? thread.join() : thread.detach();
}

}  // namespace pixfeed
