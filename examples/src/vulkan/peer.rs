//! As much of Vulkan as it takes to fill and copy buffers, and to share them.

use std::fmt::Write;
use std::os::fd::{FromRawFd, OwnedFd};

use anyhow::{Context, Result};
use ash::{khr, vk};

/// So many submissions can be under way.
const IN_FLIGHT: usize = 8;
const PATIENCE_NS: u64 = 20_000_000_000;

/// The Vulkan device that is CUDA's first, with one queue.
pub struct Peer {
    device: ash::Device,
    instance: ash::Instance,
    _entry: ash::Entry,
    physical: vk::PhysicalDevice,
    queue: (vk::Queue, u32),
    pool: vk::CommandPool,
    /// They are used in turn.
    submissions: Vec<(vk::CommandBuffer, vk::Fence)>,
    submitted: usize,
    buffers: Vec<(vk::Buffer, vk::DeviceMemory)>,
    semaphores: Vec<vk::Semaphore>,
}

/// A buffer in device memory, which has an allocation to itself.
pub struct Exported {
    /// Vulkan's handle.
    pub buffer: vk::Buffer,
    /// That of its memory.
    pub descriptor: OwnedFd,
    /// The size of that.
    pub bytes: usize,
}

/// A buffer in host memory.
pub struct Mapped {
    /// Vulkan's handle.
    pub buffer: vk::Buffer,
    /// They live as long as the [`Peer`].
    pub words: *mut [u32],
}

/// A semaphore that can be imported.
pub struct SharedSemaphore {
    /// Vulkan's handle.
    pub handle: vk::Semaphore,
    /// Otherwise it is binary.
    pub is_timeline: bool,
    /// What CUDA knows it by.
    pub descriptor: OwnedFd,
}

/// Work on an [`Exported`] buffer.
#[derive(Clone, Copy)]
pub enum Transfer<'a> {
    /// Sets each word.
    Fill(u32),
    /// Copies it to the host.
    Read(&'a Mapped),
    /// Copies to it from the host.
    Write(&'a Mapped),
}

impl Peer {
    /// Fails without a Vulkan 1.2 driver for that device.
    pub fn new() -> Result<Self> {
        let wanted = hsdk_core::Capability::query(0)?
            .uuid
            .unwrap_or_default()
            .replace("GPU", "")
            .replace('-', "");
        // SAFETY: each call gets valid descriptions, and handles that the calls before it have made.
        unsafe {
            let entry = ash::Entry::load().context("the Vulkan loader is missing")?;
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
            let instance = entry.create_instance(
                &vk::InstanceCreateInfo::default().application_info(&application),
                None,
            )?;
            let is_wanted = |&physical: &_| {
                let mut id = vk::PhysicalDeviceIDProperties::default();
                instance.get_physical_device_properties2(
                    physical,
                    &mut vk::PhysicalDeviceProperties2::default().push_next(&mut id),
                );
                let mut uuid = String::new();
                id.device_uuid.iter().for_each(|it| _ = write!(uuid, "{it:02x}"));
                uuid == wanted
            };
            let physical = instance.enumerate_physical_devices()?.into_iter().find(is_wanted);
            let physical = physical.context("Vulkan does not know CUDA's first device")?;
            let families = instance.get_physical_device_queue_family_properties(physical);
            let family =
                (0..).zip(families).find(|it| it.1.queue_flags.contains(vk::QueueFlags::COMPUTE));
            let family = family.context("the device has no compute queue")?.0;

            let queues = [vk::DeviceQueueCreateInfo::default()
                .queue_family_index(family)
                .queue_priorities(&[1.0])];
            let extensions =
                [khr::external_memory_fd::NAME.as_ptr(), khr::external_semaphore_fd::NAME.as_ptr()];
            let mut features =
                vk::PhysicalDeviceVulkan12Features::default().timeline_semaphore(true);
            let described = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&extensions);
            let device =
                instance.create_device(physical, &described.push_next(&mut features), None)?;

            let pool = vk::CommandPoolCreateInfo::default().queue_family_index(family);
            let pool = device.create_command_pool(
                &pool.flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER),
                None,
            )?;
            let commands = vk::CommandBufferAllocateInfo::default()
                .command_pool(pool)
                .command_buffer_count(IN_FLIGHT.try_into()?);
            let done = vk::FenceCreateInfo::default().flags(vk::FenceCreateFlags::SIGNALED);
            let commands = device.allocate_command_buffers(&commands)?.into_iter();
            let submissions = commands
                .map(|it| Ok((it, device.create_fence(&done, None)?)))
                .collect::<Result<_>>()?;
            let (queue, (submitted, buffers, semaphores)) =
                ((device.get_device_queue(family, 0), family), Default::default());
            Ok(Self {
                device,
                instance,
                _entry: entry,
                physical,
                queue,
                pool,
                submissions,
                submitted,
                buffers,
                semaphores,
            })
        }
    }

    /// Gives the buffer, its memory, and the size of that.
    fn buffer(
        &mut self,
        words: usize,
        is_exported: bool,
    ) -> Result<(vk::Buffer, vk::DeviceMemory, u64)> {
        let (handles, kind) = if is_exported {
            (vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD, vk::MemoryPropertyFlags::DEVICE_LOCAL)
        } else {
            (
                vk::ExternalMemoryHandleTypeFlags::empty(),
                vk::MemoryPropertyFlags::HOST_COHERENT | vk::MemoryPropertyFlags::HOST_CACHED,
            )
        };
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(handles);
        let usage = vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST;
        let described = vk::BufferCreateInfo::default()
            .size(4 * words.max(1) as u64)
            .usage(usage)
            .push_next(&mut external);
        // SAFETY: as in `new`.
        unsafe {
            let buffer = self.device.create_buffer(&described, None)?;
            let needs = self.device.get_buffer_memory_requirements(buffer);
            let types =
                self.instance.get_physical_device_memory_properties(self.physical).memory_types;
            let fits = (0..).zip(types).find(|(at, it)| {
                needs.memory_type_bits >> at & 1 == 1 && it.property_flags.contains(kind)
            });
            let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(handles);
            let mut dedicated = vk::MemoryDedicatedAllocateInfo::default().buffer(buffer);
            let wanted = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size)
                .memory_type_index(fits.context("no memory fits")?.0);
            let memory = self
                .device
                .allocate_memory(&wanted.push_next(&mut export).push_next(&mut dedicated), None)?;
            self.buffers.push((buffer, memory));
            self.device.bind_buffer_memory(buffer, memory, 0)?;
            Ok((buffer, memory, needs.size))
        }
    }

    /// A buffer of so many `u32`s.
    pub fn export(&mut self, words: usize) -> Result<Exported> {
        let (buffer, memory, bytes) = self.buffer(words, true)?;
        let asked = vk::MemoryGetFdInfoKHR::default()
            .memory(memory)
            .handle_type(vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD);
        // SAFETY: the memory was made for this, and the descriptor is new.
        let descriptor = unsafe {
            OwnedFd::from_raw_fd(
                khr::external_memory_fd::Device::new(&self.instance, &self.device)
                    .get_memory_fd(&asked)?,
            )
        };
        Ok(Exported { buffer, descriptor, bytes: bytes.try_into()? })
    }

    /// Likewise.
    pub fn map(&mut self, words: usize) -> Result<Mapped> {
        let (buffer, memory, _) = self.buffer(words, false)?;
        // SAFETY: the host can reach the memory, which is not mapped yet.
        let first = unsafe {
            self.device.map_memory(memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())?
        };
        Ok(Mapped { buffer, words: std::ptr::slice_from_raw_parts_mut(first.cast(), words) })
    }

    /// A timeline semaphore with this value, or else a binary one.
    pub fn semaphore(&mut self, timeline: Option<u64>) -> Result<SharedSemaphore> {
        let handles = vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD;
        let is_timeline = timeline.is_some();
        let own = if is_timeline { vk::SemaphoreType::TIMELINE } else { vk::SemaphoreType::BINARY };
        let mut typed = vk::SemaphoreTypeCreateInfo::default()
            .semaphore_type(own)
            .initial_value(timeline.unwrap_or(0));
        let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(handles);
        // SAFETY: as in `new`, and the descriptor is new.
        unsafe {
            let handle = self.device.create_semaphore(
                &vk::SemaphoreCreateInfo::default().push_next(&mut typed).push_next(&mut export),
                None,
            )?;
            self.semaphores.push(handle);
            let asked = vk::SemaphoreGetFdInfoKHR::default().semaphore(handle).handle_type(handles);
            let descriptor = khr::external_semaphore_fd::Device::new(&self.instance, &self.device)
                .get_semaphore_fd(&asked)?;
            Ok(SharedSemaphore {
                handle,
                is_timeline,
                descriptor: OwnedFd::from_raw_fd(descriptor),
            })
        }
    }

    /// Has the queue wait for a semaphore's value, do the transfers in turn, and signal another's. Gives a number for [`finish`](Self::finish).
    ///
    /// # Safety
    /// All must be this peer's, the buffers must have one size, and the semaphores must keep everyone else off them meanwhile.
    pub unsafe fn submit(
        &mut self,
        wait: Option<(&SharedSemaphore, u64)>,
        (shared, transfers): (&Exported, &[Transfer<'_>]),
        signal: Option<(&SharedSemaphore, u64)>,
    ) -> Result<usize> {
        let (ticket, shared, device) = (self.submitted, shared.buffer, &self.device);
        let (commands, fence) = self.submissions[ticket % IN_FLIGHT];
        self.finish(ticket)?;
        // SAFETY: the commands' last use is over, and the caller vouches for the rest.
        unsafe {
            // It also takes the buffer over from CUDA, or hands it back.
            let barrier = |from, to| {
                let (access, stages) = (
                    vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE,
                    vk::PipelineStageFlags::ALL_COMMANDS,
                );
                let all =
                    vk::MemoryBarrier::default().src_access_mask(access).dst_access_mask(access);
                let own = vk::BufferMemoryBarrier::default()
                    .buffer(shared)
                    .size(vk::WHOLE_SIZE)
                    .src_access_mask(access)
                    .dst_access_mask(access);
                let (own, later) = (
                    own.src_queue_family_index(from).dst_queue_family_index(to),
                    stages | vk::PipelineStageFlags::HOST,
                );
                device.cmd_pipeline_barrier(
                    commands,
                    stages,
                    later,
                    vk::DependencyFlags::empty(),
                    &[all],
                    &[own],
                    &[],
                );
            };
            device.begin_command_buffer(commands, &vk::CommandBufferBeginInfo::default())?;
            for (place, transfer) in transfers.iter().enumerate() {
                barrier(
                    if place == 0 { vk::QUEUE_FAMILY_EXTERNAL } else { self.queue.1 },
                    self.queue.1,
                );
                let whole =
                    |it: &Mapped| [vk::BufferCopy::default().size(4 * it.words.len() as u64)];
                match *transfer {
                    Transfer::Fill(word) => {
                        device.cmd_fill_buffer(commands, shared, 0, vk::WHOLE_SIZE, word);
                    }
                    Transfer::Read(to) => {
                        device.cmd_copy_buffer(commands, shared, to.buffer, &whole(to));
                    }
                    Transfer::Write(from) => {
                        device.cmd_copy_buffer(commands, from.buffer, shared, &whole(from));
                    }
                }
            }
            barrier(self.queue.1, vk::QUEUE_FAMILY_EXTERNAL);
            device.end_command_buffer(commands)?;

            let [(waits, reached), (signals, raised)] =
                [wait, signal].map(|it| it.map(|it| (it.0.handle, it.1)).unzip());
            let mut values = vk::TimelineSemaphoreSubmitInfo::default()
                .wait_semaphore_values(reached.as_slice())
                .signal_semaphore_values(raised.as_slice());
            let (commands, stages) =
                ([commands], wait.map(|_| vk::PipelineStageFlags::ALL_COMMANDS));
            let batch = vk::SubmitInfo::default()
                .wait_semaphores(waits.as_slice())
                .wait_dst_stage_mask(stages.as_slice());
            let batch = batch
                .command_buffers(&commands)
                .signal_semaphores(signals.as_slice())
                .push_next(&mut values);
            device.reset_fences(&[fence])?;
            device.queue_submit(self.queue.0, &[batch], fence)?;
        }
        self.submitted += 1;
        Ok(ticket)
    }

    /// Raises a timeline semaphore from the host.
    ///
    /// # Safety
    /// It must be this peer's, and below that value, with no signal under way.
    pub unsafe fn raise(&self, semaphore: &SharedSemaphore, value: u64) -> Result<()> {
        let raised = vk::SemaphoreSignalInfo::default().semaphore(semaphore.handle).value(value);
        // SAFETY: the conditions are the same.
        Ok(unsafe { self.device.signal_semaphore(&raised) }?)
    }

    /// Waits for one of the last eight submissions.
    pub fn finish(&self, ticket: usize) -> Result<()> {
        // SAFETY: the fence is this device's.
        let done = unsafe {
            self.device.wait_for_fences(
                &[self.submissions[ticket % IN_FLIGHT].1],
                true,
                PATIENCE_NS,
            )
        };
        done.context("Vulkan's work has not finished")
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // What a stuck submission uses has to stay.
        if (0..IN_FLIGHT).any(|it| self.finish(it).is_err()) {
            return;
        }
        // SAFETY: all are this device's, and its work is over.
        unsafe {
            self.semaphores.iter().for_each(|&it| self.device.destroy_semaphore(it, None));
            for &(buffer, memory) in &self.buffers {
                self.device.destroy_buffer(buffer, None);
                self.device.free_memory(memory, None);
            }
            self.submissions.iter().for_each(|it| self.device.destroy_fence(it.1, None));
            self.device.destroy_command_pool(self.pool, None);
            self.device.destroy_device(None);
            self.instance.destroy_instance(None);
        }
    }
}
