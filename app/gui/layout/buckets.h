#pragma once

#include <cstdint>
#include <functional>
#include <numeric>
#include <ranges>
#include <span>
#include <vector>

namespace placelens::layout {

/// Items grouped by a small integer key, in one allocation. The order within each bucket is stable.
template <typename T>
class Buckets
{
public:
    Buckets() = default;

    /// `projection` maps each item to the stored value.
    template <typename Items, typename KeyFunction, typename Projection = std::identity>
    Buckets(std::size_t keyCount, const Items& items, KeyFunction key, Projection projection = {})
        : m_offsets(keyCount + 1)
        , m_items(std::size(items))
    {
        for (const auto& item : items)
            ++m_offsets[std::invoke(key, item)];
        std::partial_sum(m_offsets.begin(), m_offsets.end(), m_offsets.begin());
        for (const auto& item : items | std::views::reverse)
            m_items[--m_offsets[std::invoke(key, item)]] = projection(item);
    }

    std::size_t size() const { return m_offsets.size() - 1; }
    std::span<const T> getItems() const { return m_items; }

    std::span<const T> operator[](std::size_t key) const
    {
        return {m_items.data() + m_offsets[key], m_items.data() + m_offsets[key + 1]};
    }

    std::span<T> operator[](std::size_t key)
    {
        return {m_items.data() + m_offsets[key], m_items.data() + m_offsets[key + 1]};
    }

private:
    std::vector<std::uint32_t> m_offsets = {0};
    std::vector<T> m_items;
};

} // namespace placelens::layout
