target_sources(halyard_objects PRIVATE channel.cpp checking.cpp collective_operation.cpp job.cpp
                                       opening.cpp progress.cpp provider.cpp sign_check.cpp solo.cpp stages.cpp)
