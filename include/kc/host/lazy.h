// Lazy operations: chains of work that own their tensors, and do nothing until given a stream.
#pragma once

#include <kc/host/program.h>
#include <kc/host/stream.h>

#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace kc {

template <class T> class Lazy;

namespace detail {

/// A step with a value, which later steps take.
template <class T> class Source : public Step {
public:
  /// Whether `take` would block until the stream has drained.
  virtual bool is_in_flight() const { return false; }
  virtual T take() = 0;
};

template <class T> inline constexpr bool is_lazy = false;
template <class T> inline constexpr bool is_lazy<Lazy<T>> = true;

/// The way into a `Lazy` for the functions that build chains.
struct Chain {
  template <class T> static Lazy<T> make(Program &&steps, Source<T> *last) {
    steps.append(last);
    return Lazy<T>(std::move(steps), last);
  }
  /// Moves the steps to the end of `steps`, and returns the one with the value.
  template <class T> static Source<T> *take(Lazy<T> &&operation, Program &steps) {
    if (!operation.result_)
      fail(Errc::moved, "the lazy operation was moved from, or has already run");
    steps.append(std::move(operation.steps_));
    return std::exchange(operation.result_, nullptr);
  }
};

template <class T> class Ready final : public Source<T> {
public:
  explicit Ready(T &&value) : value_(std::move(value)) {}
  T take() override { return std::move(value_); }

private:
  T value_;
};

template <class A> auto as_lazy(A &&value) {
  using T = std::decay_t<A>;
  constexpr bool can_own = std::is_constructible_v<T, A>;
  static_assert(can_own,
                "a lazy operation owns its arguments: pass std::move(x), or x.view() to share");
  if constexpr (!can_own) // Goes on as if moved, to spare further errors.
    return as_lazy(const_cast<T &&>(value));
  else if constexpr (is_lazy<T>)
    return T(std::forward<A>(value));
  else
    return Chain::make<T>({}, new Ready<T>(T(std::forward<A>(value))));
}
template <class A> using ValueOf = typename decltype(as_lazy(std::declval<A>()))::value_type;

/// Calls `F` with the stream and an earlier step's value; it returns a value or an operation.
template <class In, class F, class Out = ValueOf<std::invoke_result_t<F &, Stream &, In>>>
class Apply final : public Source<Out> {
public:
  Apply(Source<In> *input, F &&function) : input_(input), function_(std::move(function)) {}

  bool needs_sync() const override { return input_->is_in_flight(); }
  void run(Stream &stream, Program &program) override {
    Program steps;
    result_ = Chain::take(as_lazy(function_(stream, input_->take())), steps);
    program.insert(std::move(steps));
  }
  bool is_in_flight() const override { return result_->is_in_flight(); }
  Out take() override { return result_->take(); }

private:
  Source<In> *input_;
  F function_;
  Source<Out> *result_ = nullptr;
};

template <class In, class F> auto apply_step(Lazy<In> &&input, F function) {
  Program steps;
  Source<In> *source = Chain::take(std::move(input), steps);
  return Chain::make(std::move(steps), new Apply<In, F>(source, std::move(function)));
}

template <class... T> class Zip final : public Source<std::tuple<T...>> {
public:
  explicit Zip(Source<T> *...inputs) : inputs_(inputs...) {}

  bool is_in_flight() const override {
    return std::apply([](auto *...input) { return (input->is_in_flight() || ...); }, inputs_);
  }
  std::tuple<T...> take() override {
    return std::apply([](auto *...input) { return std::tuple<T...>{input->take()...}; }, inputs_);
  }

private:
  std::tuple<Source<T> *...> inputs_;
};

template <class From, class T = typename From::value_type>
class Download final : public Source<std::vector<T>> {
public:
  explicit Download(Source<From> *input) : input_(input) {}

  void run(Stream &stream, Program &) override {
    staged_ = begin_download(stream.state(), Internals::view(input_->take()));
  }
  bool is_in_flight() const override { return true; }
  std::vector<T> take() override {
    return host_vector<T>(staged_.layout.size(), [&](void *to) { end_download(staged_, to); });
  }

private:
  Source<From> *input_;
  View staged_;
};

/// A function that returns nothing yields an empty tuple. `None` spares other files its class.
template <class... None, class F, class... A> auto value_of_call(F &function, A &&...arguments) {
  if constexpr (std::is_void_v<std::invoke_result_t<F &, A...>>) {
    function(std::forward<A>(arguments)...);
    return std::tuple<None...>();
  } else {
    return function(std::forward<A>(arguments)...);
  }
}

template <class T> inline constexpr bool is_tuple = false;
template <class... T> inline constexpr bool is_tuple<std::tuple<T...>> = true;
template <class T> inline constexpr bool is_tensor = false;
template <class T, int Rank> inline constexpr bool is_tensor<Tensor<T, Rank>> = true;

} // namespace detail

/// The value of an operation that is under way. Dropping or leaking it is safe.
template <class T> class Future {
public:
  /// Whether `get` would return without waiting.
  bool is_ready() const { return detail::is_finished(run_); }
  T get() && {
    const detail::Handle<detail::RunState> run = std::move(run_);
    detail::finish(run);
    return result_->take();
  }

  // No thread waits for a `co_await`. The coroutine goes on in a thread of the runtime.
  bool await_ready() const { return false; }
  template <class Coroutine> void await_suspend(Coroutine coroutine) {
    detail::resume_when_finished(
        run_, [](void *address) { Coroutine::from_address(address).resume(); },
        coroutine.address());
  }
  T await_resume() { return std::move(*this).get(); }

private:
  friend Lazy<T>;
  Future(detail::Handle<detail::RunState> run, detail::Source<T> *result)
      : run_(std::move(run)), result_(result) {}

  detail::Handle<detail::RunState> run_;
  detail::Source<T> *result_;
};

/// A chain recorded as a graph, and the tensors in which each replay leaves its result.
template <class T> class Captured {
public:
  /// Enqueues the chain, without waiting.
  T &replay(Stream &stream) {
    graph_.replay(stream);
    return result_;
  }
  T &result() { return result_; }

private:
  friend Lazy<T>;
  Captured(Graph graph, T &&result) : graph_(std::move(graph)), result_(std::move(result)) {}

  Graph graph_;
  T result_;
};

/// Work that will yield a `T`. Every member function consumes the operation.
template <class T> class [[nodiscard]] Lazy {
public:
  using value_type = T;

  Lazy() = default;
  Lazy(Lazy &&other) noexcept
      : steps_(std::move(other.steps_)), result_(std::exchange(other.result_, nullptr)) {}
  Lazy &operator=(Lazy &&other) noexcept {
    steps_ = std::move(other.steps_);
    result_ = std::exchange(other.result_, nullptr);
    return *this;
  }

  /// Passes the value to `function`, which returns another value or an operation. A tuple is spread
  /// over the parameters unless `function` takes it whole. Only a value that holds the result of
  /// `to_host` is waited for.
  template <class F> auto then(F function) && {
    return detail::apply_step(
        std::move(*this), [function = std::move(function)](Stream &, T &&value) mutable {
          if constexpr (detail::is_tuple<T> && !std::is_invocable_v<F &, T>)
            return std::apply(
                [&](auto &...element) {
                  return detail::value_of_call(function, std::move(element)...);
                },
                value);
          else
            return detail::value_of_call(function, std::move(value));
        });
  }

  /// Keeps one element of a tuple.
  template <std::size_t Position>
  auto get() &&
    requires detail::is_tuple<T>
  {
    return detail::apply_step(
        std::move(*this), [](Stream &, T &&tuple) { return std::get<Position>(std::move(tuple)); });
  }
  auto first() &&
    requires detail::is_tuple<T>
  {
    return std::move(*this).template get<0>();
  }

  template <int... Extents>
  auto partition() &&
    requires detail::is_tensor<T>
  {
    return detail::apply_step(std::move(*this), [](Stream &, T &&tensor) {
      return std::move(tensor).template partition<Extents...>();
    });
  }
  auto unpartition() &&
    requires requires(T partition) { std::move(partition).unpartition(); }
  {
    return detail::apply_step(std::move(*this), [](Stream &, T &&partition) {
      return std::move(partition).unpartition();
    });
  }
  /// A tensor's elements, as a `std::vector`.
  auto to_host() &&
    requires detail::is_tensor<T>
  {
    detail::Program steps;
    detail::Source<T> *tensor = detail::Chain::take(std::move(*this), steps);
    return detail::Chain::make(std::move(steps), new detail::Download<T>(tensor));
  }

  /// Runs the chain, and waits once, at its end.
  T sync_on(Stream &stream) && {
    detail::Program steps;
    detail::Source<T> *result = detail::Chain::take(std::move(*this), steps);
    steps.sync_on(stream);
    return result->take();
  }
  /// Starts the chain, and does not wait.
  Future<T> async_on(Stream &stream) && {
    detail::Program steps;
    detail::Source<T> *result = detail::Chain::take(std::move(*this), steps);
    return {detail::start(std::move(steps), stream), result};
  }
  /// Records the chain instead of running it. The functions of `then` are called now, once.
  Captured<T> capture(Stream &stream) && {
    detail::Program steps;
    detail::Source<T> *result = detail::Chain::take(std::move(*this), steps);
    Graph graph = stream.capture([&] {
      if (!steps.advance(stream) || result->is_in_flight())
        detail::fail(Errc::contract, "to_host cannot be captured; download after each replay");
    });
    return {std::move(graph), result->take()};
  }

private:
  friend detail::Chain;
  Lazy(detail::Program &&steps, detail::Source<T> *result)
      : steps_(std::move(steps)), result_(result) {}

  detail::Program steps_;
  detail::Source<T> *result_ = nullptr;
};

/// An operation that yields `value`.
template <class A> auto lazy(A &&value) { return detail::as_lazy(std::forward<A>(value)); }

/// Runs the operations in order, and yields a tuple of their values. A plain value stands for
/// itself.
template <class... A> auto zip(A &&...operations) {
  detail::Program steps;
  // Braces fix the order of evaluation.
  auto *all = new detail::Zip<detail::ValueOf<A>...>{
      detail::Chain::take(detail::as_lazy(std::forward<A>(operations)), steps)...};
  return detail::Chain::make(std::move(steps), all);
}

/// An operation that calls `function` with the stream, and yields what it returns.
template <class F> auto defer(F function) {
  return detail::apply_step(detail::as_lazy(0),
                            [function = std::move(function)](Stream &stream, int) mutable {
                              return detail::value_of_call(function, stream);
                            });
}

namespace detail {

/// `head` is a shape, a prepared launch, or nothing.
template <auto K, class Arguments, class... Head>
Lazy<Arguments> launch_step(Lazy<Arguments> &&arguments, const Head &...head) {
  return apply_step(std::move(arguments), [head...](Stream &stream, Arguments &&values) {
    std::apply([&](auto &...value) { stream.launch<K>(head..., value...); }, values);
    return std::move(values);
  });
}

} // namespace detail

/// Launches `K` with the values of `arguments`, which it owns, and yields them as a tuple.
template <auto K, detail::Shape S, class... A> auto call(const S &shape, A &&...arguments) {
  return detail::launch_step<K>(kc::zip(std::forward<A>(arguments)...), shape);
}
template <auto K, detail::Argument First, class... A> auto call(First &&first, A &&...arguments) {
  return detail::launch_step<K>(kc::zip(std::forward<First>(first), std::forward<A>(arguments)...));
}
template <auto K, class... A> auto call(const Prepared<K> &prepared, A &&...arguments) {
  return detail::launch_step<K>(kc::zip(std::forward<A>(arguments)...), prepared);
}

} // namespace kc
