#pragma once

#include <boost/intrusive/list.hpp>

namespace weft {

/// Base of an object that can be in one List at a time. `Tag` tells the bases apart where there are several.
template <class Tag = void>
using Listed = boost::intrusive::list_base_hook<boost::intrusive::tag<Tag>,
                                                boost::intrusive::link_mode<boost::intrusive::normal_link>>;

/// A list that neither allocates nor owns.
template <class T, class Tag = void>
using List =
    boost::intrusive::list<T, boost::intrusive::base_hook<Listed<Tag>>, boost::intrusive::constant_time_size<false>>;

}  // namespace weft
