defmodule Rookery.Error do
  @moduledoc """
  A call that the program did not answer. What the native function itself raises is raised as it is.

  | `:reason` | Meaning |
  |---|---|
  | `:timeout` | The call took too long |
  | `{:crashed, how}` | The program ended: by a signal such as `:sigsegv`, or `{:exit_status, n}` |
  | `:restarted` | The program was killed on purpose |
  | `:stopped` | Its supervisor has stopped the program |
  | `:bad_result` | The VM cannot decode the result |
  | `{:exited, reason}` | Only the call's own process ended |
  | `{:cannot_start, text}` | The program does not start |
  | `{:too_large, size, limit}` | The arguments are over the program's `max_message` |
  """

  defexception [:reason, :call]

  @type t :: %__MODULE__{reason: :rookery.failure(), call: mfa() | nil}

  @impl true
  def message(%{reason: reason, call: nil}), do: explain(reason)

  def message(%{reason: reason, call: {module, function, arity}}),
    do: "#{Exception.format_mfa(module, function, arity)} failed: #{explain(reason)}"

  defp explain({:exited, reason}) when reason != :system_limit,
    do: "its process ended with #{inspect(reason)}"

  defp explain(reason), do: IO.chardata_to_string(:rookery.format_error(reason))
end
